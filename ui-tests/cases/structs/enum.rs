use lifespan_ui_tests::*;

#[lifespan]
enum AppState {
    Ready {
        #[input]
        config: Config,
    },
}

fn main() {}
