use lifespan_ui_tests::*;

async fn handler(db: app_state::Db<'_>) {
    let held = Handle::hold(&db);
}
