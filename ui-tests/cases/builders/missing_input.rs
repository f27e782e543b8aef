use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    config: Config,
    #[input]
    port: u16,
}

async fn serve() {
    AppState::builder(Config::default()).serve(()).await.unwrap();
}

fn main() {}
