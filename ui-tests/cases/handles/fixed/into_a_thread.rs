use lifespan_ui_tests::*;

async fn handler(db: app_state::Db<'_>) {
    let db = Handle::hold(&db);
    std::thread::spawn(move || db.size());
}
