use lifespan_ui_tests::*;

#[derive(lifespan::Extract)]
enum Context<'a> {
    Db(app_state::Db<'a>),
}

fn main() {}
