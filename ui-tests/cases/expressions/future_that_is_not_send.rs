use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = {
        let url = std::rc::Rc::new("sqlite::memory:");
        Pool::open(&url).await?
    })]
    db: Pool,
}

fn main() {}
