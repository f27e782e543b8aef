use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(when = cfg!(unix), acquire = Some(Pool::connect().await?))]
    cache: Option<Pool>,
}

fn main() {}
