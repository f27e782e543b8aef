#[lifespan::main]
async fn start() {}
