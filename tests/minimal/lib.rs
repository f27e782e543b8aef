//! A user who depends on nothing else. CI compiles it with each feature, on the oldest Rust and for
//! Windows, since building the library alone says nothing of the code that its macros generate.

use std::fs::File;

use lifespan::{Error, Handle, Task, lifespan};

#[lifespan]
pub struct Child {
    #[resource(acquire = "80".parse()?, on_error = degrade, retry = 3)]
    port: Option<u16>,
}

#[lifespan(concurrent)]
pub struct App {
    #[input]
    path: String,
    #[resource(blocking, acquire = File::create(path)?, release = file.sync_all()?, timeout = "5s")]
    file: File,
    #[hook(on_shutdown = println!("{path}"))]
    farewell: (),
    #[mount(with = Child::builder())]
    child: Child,
    #[per_request(acquire = path.len())]
    length: usize,
    #[task(run = Handle::request_stop(&app), once)]
    quit: Task,
}

#[derive(lifespan::Extract)]
pub struct Parts<'a> {
    pub path: app::Path<'a>,
    pub length: app::Length<'a>,
}

#[lifespan::main]
pub async fn main() -> Result<(), Error> {
    App::builder("notes.txt".to_owned()).serve(()).await
}
