use lifespan_ui_tests::*;

async fn handler(tx: app_state::Tx<'_>) {
    let held = Handle::hold(&tx);
}

fn main() {}
