use lifespan_ui_tests::*;

fn size(link: Link<AppState>) -> usize {
    let app = link.get().unwrap();
    let db = app.db();
    db.size()
}
