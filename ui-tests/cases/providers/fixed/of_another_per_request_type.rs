use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[per_request(with = Transactions)]
    tx: Transaction,
}
