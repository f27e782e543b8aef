use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[mount(with = Billing::builder())]
    billing: Billing,
    #[resource(take = [billing], acquire = billing.currency().len())]
    width: usize,
}

fn main() {}
