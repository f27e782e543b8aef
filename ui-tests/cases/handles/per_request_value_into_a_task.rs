use lifespan_ui_tests::*;

async fn handler(mut tx: app_state::Tx<'_>) {
    tokio::spawn(async move { tx.insert("note").await });
}

fn main() {}
