use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[mount(with = Billing::builder().start().await?)]
    billing: Billing,
}

fn main() {}
