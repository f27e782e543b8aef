use lifespan_ui_tests::*;
use std::sync::mpsc::Sender;

async fn handler(db: app_state::Db<'_>, queue: Sender<app_state::Db<'static>>) {
    queue.send(db).unwrap();
}

fn main() {}
