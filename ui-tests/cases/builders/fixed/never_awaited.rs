#![deny(unused_must_use)]

use lifespan_ui_tests::*;

async fn serve() {
    AppState::builder().serve(()).await.unwrap();
}
