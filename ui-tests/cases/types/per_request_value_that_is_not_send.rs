use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[per_request(acquire = request.uri.path().into())]
    path: std::rc::Rc<str>,
}

fn main() {}
