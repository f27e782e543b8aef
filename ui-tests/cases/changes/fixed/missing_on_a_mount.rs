use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Config::default(), reload)]
    config: Config,
    #[mount(with = { println!("{}", config.url); Billing::builder() }, on_change = keep)]
    billing: Billing,
}
