use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[task(run = stop.await)]
    worker: Task,
    #[hook(on_startup = println!("{worker:?}"))]
    report: (),
}

fn main() {}
