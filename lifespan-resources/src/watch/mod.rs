//! Streams for `reload_on`, with an item whenever a file has changed.

mod snapshot;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use self::snapshot::Snapshot;

/// Writes that are closer together than this are one change.
const QUIET: Duration = Duration::from_millis(300);

/// For a file that is written all the time, and so is never quiet.
const LONGEST_BURST: Duration = Duration::from_secs(5);

/// For a change that sends no event, as on a network file system.
const POLL_EVERY: Duration = Duration::from_secs(10);

/// Gives an item after each change of the file at `path`.
///
/// It sees a write, an editor's rename, a deletion, and the swap of any symbolic link on the way to
/// the file, which is how Kubernetes updates a volume. The item comes once the file has been quiet
/// for 300 ms, so a burst of writes is one reload.
///
/// # Errors
///
/// If the system refuses a watch, as at inotify's limits. The file need not exist.
///
/// ```
/// #[lifespan::lifespan]
/// struct App {
///     #[input]
///     path: std::path::PathBuf,
///     #[resource(
///         acquire = tokio::fs::read_to_string(path).await?,
///         reload_on = lifespan_resources::watch::file(path)?,
///     )]
///     greeting: String,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::BoxError> {
/// # let file = tempfile::NamedTempFile::new()?;
/// # Ok(App::builder(file.path().into()).scope(async |_| ()).await?) }
/// ```
pub fn file(path: impl AsRef<Path>) -> io::Result<BoxStream<'static, ()>> {
    files([path])
}

/// Like [`file()`], for several. Files that change together give one item.
///
/// # Errors
///
/// As for [`file()`].
///
/// ```
/// let changes = lifespan_resources::watch::files(["tls.crt", "tls.key"])?;
/// # std::io::Result::Ok(())
/// ```
pub fn files(paths: impl IntoIterator<Item: AsRef<Path>>) -> io::Result<BoxStream<'static, ()>> {
    let paths: Arc<[PathBuf]> =
        paths.into_iter().map(std::path::absolute).collect::<io::Result<_>>()?;
    let (last, woken) = (Snapshot::of(&paths), Arc::default());
    let watch = Watch { _watcher: watcher(&last, &woken)?, paths, last, woken };
    let changes = stream::unfold(watch, |mut watch| async move {
        watch.changed().await?;
        Some(((), watch))
    });
    Ok(changes.boxed())
}

/// An event only says when to look. Comparing snapshots says whether one of our files has changed.
struct Watch {
    paths: Arc<[PathBuf]>,
    last: Snapshot,
    woken: Arc<Notify>,
    _watcher: RecommendedWatcher,
}

impl Watch {
    /// Gives `None` if the runtime is shutting down.
    async fn changed(&mut self) -> Option<()> {
        loop {
            let _ = timeout(POLL_EVERY, self.woken.notified()).await;
            let now = self.once_quiet().await?;
            if now.folders != self.last.folders {
                match watcher(&now, &self.woken) {
                    Ok(watcher) => self._watcher = watcher,
                    Err(error) => tracing::warn!(%error, "changes of a file may be seen late"),
                }
            }
            let changed = now.files != self.last.files;
            self.last = now;
            if changed {
                return Some(());
            }
        }
    }

    async fn once_quiet(&self) -> Option<Snapshot> {
        let look = || {
            let paths = self.paths.clone();
            spawn_blocking(move || Snapshot::of(&paths))
        };
        let latest = Instant::now() + LONGEST_BURST;
        let mut before = look().await.ok()?;
        loop {
            sleep(QUIET).await;
            let now = look().await.ok()?;
            if now == before || Instant::now() >= latest {
                return Some(now);
            }
            before = now;
        }
    }
}

fn watcher(snapshot: &Snapshot, woken: &Arc<Notify>) -> io::Result<RecommendedWatcher> {
    let wake = woken.clone();
    let handler = move |event: notify::Result<Event>| {
        if !event.is_ok_and(|event| event.kind.is_access()) {
            wake.notify_one();
        }
    };
    let mut watcher = notify::recommended_watcher(handler).map_err(io::Error::other)?;
    for folder in snapshot.folders.keys() {
        match watcher.watch(folder, RecursiveMode::NonRecursive).map_err(|error| error.kind) {
            // A folder that has just gone, or that we may not list, is left to `POLL_EVERY`.
            Ok(()) | Err(notify::ErrorKind::PathNotFound) => {}
            Err(notify::ErrorKind::Io(error)) if is_out_of_reach(&error) => {}
            Err(kind) => {
                return Err(io::Error::other(notify::Error::new(kind).add_path(folder.clone())));
            }
        }
    }
    // Something may have changed between the snapshot and the watch.
    woken.notify_one();
    Ok(watcher)
}

fn is_out_of_reach(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied)
}
