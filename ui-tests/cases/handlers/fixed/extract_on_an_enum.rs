use lifespan_ui_tests::*;

#[derive(lifespan::Extract)]
struct Context<'a> {
    db: app_state::Db<'a>,
}
