use lifespan_ui_tests::*;

async fn handler(db: app_state::Db<'_>) {
    tokio::task::spawn_blocking(move || db.size());
}

fn main() {}
