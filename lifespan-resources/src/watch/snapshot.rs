//! How some files are at one moment, and the folders in which a change of them would show.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// As on Linux. It ends a circle of links.
const MOST_LINKS: usize = 40;

#[derive(PartialEq)]
pub(super) struct Snapshot {
    /// `None` for a file that is missing.
    pub(super) files: Vec<Option<Version>>,
    /// With their identity, since a watch stays on the old folder when a new one takes its path.
    pub(super) folders: BTreeMap<PathBuf, Identity>,
}

#[derive(PartialEq)]
pub(super) struct Version {
    identity: Identity,
    length: u64,
    modified: Option<SystemTime>,
    /// Unlike `modified`, a copy cannot preserve it. It also shows a change of permissions.
    status_changed: (i64, i64),
}

/// The inode, and the time of creation, because inodes are reused.
type Identity = (u64, Option<SystemTime>);

impl Snapshot {
    /// The paths are absolute.
    pub(super) fn of(paths: &[PathBuf]) -> Self {
        let files = paths.iter().map(|path| fs::metadata(path).ok().map(|it| version(&it)));
        let folders = paths.iter().flat_map(|path| folders_on_the_way(path)).filter_map(|folder| {
            let identity = version(&fs::metadata(&folder).ok()?).identity;
            Some((folder, identity))
        });
        Self { files: files.collect(), folders: folders.collect() }
    }
}

fn version(metadata: &Metadata) -> Version {
    #[cfg(unix)]
    let (inode, status_changed) = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), (metadata.ctime(), metadata.ctime_nsec()))
    };
    #[cfg(not(unix))]
    let (inode, status_changed) = Default::default();
    Version {
        identity: (inode, metadata.created().ok()),
        length: metadata.len(),
        modified: metadata.modified().ok(),
        status_changed,
    }
}

/// The folder of each symbolic link on the way to the file, and then the file's own folder, or the
/// nearest one above it that exists.
fn folders_on_the_way(path: &Path) -> Vec<PathBuf> {
    let (mut path, mut folders) = (path.to_owned(), Vec::new());
    while folders.len() < MOST_LINKS
        && let Some((folder, next)) = follow_first_link(&path)
    {
        folders.push(folder);
        path = next;
    }
    folders.extend(path.ancestors().skip(1).find(|folder| folder.is_dir()).map(Path::to_owned));
    folders
}

/// Gives the link's folder, and `path` with that link replaced by its target.
fn follow_first_link(path: &Path) -> Option<(PathBuf, PathBuf)> {
    let link = path.ancestors().filter(|ancestor| ancestor.is_symlink()).last()?;
    let folder = link.parent()?;
    let mut next = folder.join(fs::read_link(link).ok()?);
    next.extend(path.strip_prefix(link).ok()?);
    Some((folder.to_owned(), next))
}
