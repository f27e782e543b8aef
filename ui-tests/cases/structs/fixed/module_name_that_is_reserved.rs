use lifespan_ui_tests::*;

#[lifespan(module = fields)]
struct Crate {
    #[input]
    config: Config,
}
