use lifespan_ui_tests::*;

async fn handler(db: app_state::Db<'_>) {
    std::thread::spawn(move || db.size());
}

fn main() {}
