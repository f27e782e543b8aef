use lifespan_ui_tests::*;

async fn handler(mut tx: app_state::Tx<'_>) {
    tx.insert("note").await;
}
