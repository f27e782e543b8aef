//! A published library in an older edition, with strict lints, that has renamed its dependency.
//!
//! The same source is built as 2018 and as 2021. `.ci/field-docs` reads its documentation.

#![deny(warnings, missing_docs, missing_debug_implementations, missing_copy_implementations)]
#![deny(unreachable_pub, unnameable_types, unused_qualifications, rust_2018_idioms)]
#![deny(clippy::pedantic)]

use renamed::{debug_handler, lifespan, Extract, Handle, Task};

/// What the service is given.
#[derive(Clone, Copy, Debug)]
pub struct Settings(pub u8);

#[derive(Debug)]
struct Private(u8);

/// A state with a field of every kind.
#[lifespan(crate = renamed)]
#[derive(Debug)]
pub struct App {
    /// The [`Settings`] from which [`Self::label`] is made.
    #[input]
    given: Settings,
    // A keyword since 2024.
    #[resource(acquire = given.0 + 1, check = assert_ne!(*gen, 0), release = assert_ne!(gen, 0))]
    gen: u8,
    /// Names this generation.
    #[resource(acquire = async { format!("generation {gen}") }.await, timeout = "1s")]
    label: String,
    #[resource(blocking, when = *gen > 0, acquire = Private(*gen))]
    private: Option<Private>,
    #[hook(on_startup = assert_eq!(private.map(|private| private.0), Some(*gen)))]
    agreed: (),
    /// Counts within one request.
    #[per_request(acquire = 0)]
    counter: u8,
    #[task(run = stop.await)]
    worker: Task,
}

/// Two extractors as one.
#[derive(Debug, Extract)]
#[extract(crate = renamed)]
pub struct Context<'a> {
    label: app::Label<'a>,
    app: Handle<'a, App>,
}

/// Answers with the label.
#[debug_handler(crate = renamed)]
#[expect(clippy::unused_async, reason = "a handler must be async")]
pub async fn describe(context: Context<'_>) -> String {
    format!("{} of {}", *context.label, context.app.gen())
}

#[test]
fn it_starts_and_stops() {
    #[renamed::main(crate = renamed)]
    async fn main() -> Result<(), renamed::Error> {
        let label = App::builder(Settings(1)).scope(async |app| app.label().clone()).await?;
        assert_eq!(label, "generation 2");
        Ok(())
    }

    assert_eq!(main(), std::process::ExitCode::SUCCESS);
}
