use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = std::fs::read_to_string("schedule")?, reload)]
    schedule: String,
    #[task(run = println!("sweeping"), at = schedule)]
    sweep: Task,
}

fn main() {}
