use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = { cx.spawn(Jobs::default().run_until(cx.stop())); 1 })]
    consumers: u8,
}
