use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[mount(with = Billing::builder())]
    billing: Option<Billing>,
}

fn main() {}
