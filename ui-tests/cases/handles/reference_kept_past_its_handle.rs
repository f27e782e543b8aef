use lifespan_ui_tests::*;

fn size(link: Link<AppState>) -> usize {
    let db = {
        let app = link.get().unwrap();
        app.db()
    };
    db.size()
}

fn main() {}
