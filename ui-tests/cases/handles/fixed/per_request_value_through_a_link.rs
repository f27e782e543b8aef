use lifespan_ui_tests::*;

fn job(link: Link<AppState>) {
    let _ = link.field::<app_state::Db>();
}
