use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    closing: std::sync::Mutex<bool>,
    #[resource(acquire = Pool::connect().await?, release = {
        let mut guard = closing.lock().unwrap();
        *guard = true;
        db.close().await;
    })]
    db: Pool,
}

fn main() {}
