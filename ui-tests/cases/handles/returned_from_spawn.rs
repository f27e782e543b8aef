use lifespan_ui_tests::*;

async fn handler(db: app_state::Db<'_>) {
    Handle::spawn(&db, async |db| db);
}

fn main() {}
