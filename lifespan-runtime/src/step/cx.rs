//! What an `acquire` can attach to its field.

use std::fmt;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::base::Stop;
use crate::report::BoxError;

/// `cx` in a resource's `acquire`: attaches clean-ups and helpers to the field.
///
/// After the field's release they are unwound, newest first: a clean-up is run, a helper is
/// awaited. That also happens when this same `acquire` fails, panics or times out later on. Both
/// may borrow earlier fields, except under `blocking`, and both give `()` or `Result<(), E>`.
///
/// ```
/// use lifespan::lifespan;
/// use tokio::sync::mpsc;
///
/// async fn print_all(prefix: &str, mut lines: mpsc::Receiver<String>) {
///     while let Some(line) = lines.recv().await {
///         println!("{prefix}{line}");
///     }
/// }
///
/// #[lifespan]
/// struct App {
///     #[input]
///     prefix: String,
///
///     #[resource(acquire = {
///         cx.defer(async { println!("every line is printed") });
///         let (sender, receiver) = mpsc::channel(64);
///         cx.spawn(print_all(prefix, receiver));
///         sender
///     })]
///     lines: mpsc::Sender<String>,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// App::builder("> ".into()).scope(async |app| app.lines().send("hi".into()).await.unwrap()).await
/// # }
/// ```
pub struct Cx<'f> {
    pub(crate) attach: mpsc::UnboundedSender<Attachment<'f>>,
    pub(crate) stop: CancellationToken,
}

pub(crate) enum Attachment<'f> {
    Deferred(BoxFuture<'f, Result<(), BoxError>>),
    Helper { work: BoxFuture<'f, Result<(), BoxError>>, may_return: bool },
}

impl<'f> Cx<'f> {
    /// Adds a clean-up, which is first polled after the field's release.
    ///
    /// ```
    /// # use lifespan::lifespan;
    /// # use std::path::PathBuf;
    /// # use tokio::fs;
    /// #[lifespan]
    /// struct App {
    ///     #[input]
    ///     path: PathBuf,
    ///     #[resource(acquire = {
    ///         fs::write(path, "not a number").await?;
    ///         cx.defer(fs::remove_file(path));
    ///         fs::read_to_string(path).await?.parse()?
    ///     })]
    ///     pid: u32,
    /// }
    ///
    /// # #[tokio::main] async fn main() {
    /// let path = std::env::temp_dir().join(format!("{}.pid", std::process::id()));
    /// assert!(App::builder(path.clone()).start().await.is_err());
    /// assert!(!path.exists());
    /// # }
    /// ```
    pub fn defer(&self, clean_up: impl Future<Output: Completion> + Send + 'f) {
        let _ = self.attach.send(Attachment::Deferred(clean_up.map(Completion::check).boxed()));
    }

    /// Starts a helper, such as a connection's driver or a channel's consumer.
    ///
    /// It runs at once, in the field's own tokio task. It is awaited after the field's release, so a
    /// loop that receives until its channel closes drains it. If it fails or returns before that, the
    /// value is lost: the service stops or, with `on_error`, acquires another.
    pub fn spawn(&self, helper: impl Future<Output: Completion> + Send + 'f) {
        let work = helper.map(Completion::check).boxed();
        let _ = self.attach.send(Attachment::Helper { work, may_return: false });
    }

    /// Like [`spawn`](Self::spawn), for a helper that is meant to finish. Only its failure is a loss.
    ///
    /// ```
    /// # use lifespan::lifespan;
    /// #[lifespan]
    /// struct App {
    ///     #[resource(acquire = cx.spawn_once(async { println!("warming up") }))]
    ///     cache: (),
    /// }
    /// # #[tokio::main] async fn main() { App::builder().scope(async |_| ()).await.unwrap() }
    /// ```
    pub fn spawn_once(&self, helper: impl Future<Output: Completion> + Send + 'f) {
        let work = helper.map(Completion::check).boxed();
        let _ = self.attach.send(Attachment::Helper { work, may_return: true });
    }

    /// Fires after the field's release, for a helper that would not end by itself. Clean-ups
    /// that were added after the last helper run first, since they may need it.
    ///
    /// ```
    /// # use lifespan::{Stop, lifespan};
    /// async fn renew_lease(stop: Stop) {
    ///     let mut ticks = tokio::time::interval(std::time::Duration::from_secs(10));
    ///     while !stop.is_requested() {
    ///         tokio::select! {
    ///             _ = ticks.tick() => println!("renewed"),
    ///             () = &stop => println!("given back"),
    ///         }
    ///     }
    /// }
    ///
    /// #[lifespan]
    /// struct App {
    ///     #[resource(acquire = cx.spawn(renew_lease(cx.stop())))]
    ///     lease: (),
    /// }
    /// # #[tokio::main] async fn main() { App::builder().scope(async |_| ()).await.unwrap() }
    /// ```
    pub fn stop(&self) -> Stop {
        Stop::new(&self.stop)
    }
}

impl fmt::Debug for Cx<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cx").finish_non_exhaustive()
    }
}

/// What a helper or a clean-up gives: `()`, or a `Result<(), E>`. See [`Cx`] for an example.
#[diagnostic::on_unimplemented(
    message = "a helper or a clean-up must give `()` or `Result<(), E>`, not `{Self}`"
)]
pub trait Completion: 'static {
    #[doc(hidden)]
    fn check(self) -> Result<(), BoxError>;
}

impl Completion for () {
    fn check(self) -> Result<(), BoxError> {
        Ok(())
    }
}

impl<E: Into<BoxError> + 'static> Completion for Result<(), E> {
    fn check(self) -> Result<(), BoxError> {
        self.map_err(Into::into)
    }
}
