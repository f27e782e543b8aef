use lifespan_ui_tests::*;

struct Alone;

impl lifespan::Claim for Alone {
    async fn claim(&self, _: &str, _: std::time::SystemTime) -> Result<bool, lifespan::BoxError> {
        Ok(true)
    }
}

#[lifespan]
struct AppState {
    #[task(run = println!("sweeping"), every = "1h", claim = Alone)]
    sweep: Task,
}
