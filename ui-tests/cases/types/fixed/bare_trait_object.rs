use lifespan_ui_tests::*;

trait Mailer {}

#[lifespan]
struct AppState {
    #[input]
    mailer: std::sync::Arc<dyn Mailer + Send + Sync>,
}
