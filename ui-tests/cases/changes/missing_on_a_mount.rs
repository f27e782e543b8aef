use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Config::default(), reload)]
    config: Config,
    #[mount(with = { println!("{}", config.url); Billing::builder() })]
    billing: Billing,
}

fn main() {}
