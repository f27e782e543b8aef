#[lifespan::main]
async fn main() {}
