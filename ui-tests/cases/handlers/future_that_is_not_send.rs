use lifespan_ui_tests::*;

#[lifespan::debug_handler]
async fn list(db: app_state::Db<'_>) {
    let query = std::rc::Rc::new("select 1");
    db.execute(&query).await.unwrap();
}

fn main() {}
