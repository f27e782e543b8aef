use lifespan_ui_tests::*;

#[derive(Default)]
struct Cache {
    entries: std::cell::RefCell<Vec<String>>,
}

#[lifespan]
struct AppState {
    #[resource(acquire = Cache::default())]
    cache: Cache,
}

fn main() {}
