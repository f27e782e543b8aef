use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    name: std::borrow::Cow<'static, str>,
}
