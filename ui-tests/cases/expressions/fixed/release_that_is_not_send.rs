use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    closing: std::sync::Mutex<bool>,
    #[resource(acquire = Pool::connect().await?, release = {
        *closing.lock().unwrap() = true;
        db.close().await;
    })]
    db: Pool,
}
