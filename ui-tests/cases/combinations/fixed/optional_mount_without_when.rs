use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[mount(when = cfg!(unix), with = Billing::builder())]
    billing: Option<Billing>,
}
