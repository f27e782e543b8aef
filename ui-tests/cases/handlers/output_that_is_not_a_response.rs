use lifespan_ui_tests::*;

#[lifespan::debug_handler]
async fn count(db: app_state::Db<'_>) -> u64 {
    db.execute("select 1").await.unwrap()
}

fn main() {}
