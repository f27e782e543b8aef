use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Pool::connect().await?, on_error = degrade)]
    cache: Option<Pool>,
    #[task(run = { println!("{cache:?}"); stop.await }, on_change = rebuild)]
    worker: Task,
}
