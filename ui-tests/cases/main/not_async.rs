#[lifespan::main]
fn main() {}
