use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[mount(with = Billing::builder())]
    billing: Billing,
    #[resource(acquire = billing.currency().len())]
    width: usize,
}
