use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = "hello".into(), release = drop(greeting))]
    greeting: std::sync::Arc<str>,
    #[hook(on_startup = println!("{greeting}"))]
    greet: (),
}

async fn length() -> usize {
    AppState::builder().scope(async |app| app.greeting().len()).await.unwrap()
}
