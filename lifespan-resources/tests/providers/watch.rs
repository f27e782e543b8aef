use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use lifespan_resources::watch;
use tempfile::TempDir;
use tokio::time::timeout;

/// The item must come before the poll that the watch makes after 10 s without an event.
async fn one_change(changes: &mut BoxStream<'static, ()>, change: impl FnOnce()) {
    no_change(changes).await;
    change();
    assert_eq!(timeout(Duration::from_secs(8), changes.next()).await, Ok(Some(())));
}

async fn no_change(changes: &mut BoxStream<'static, ()>) {
    assert!(timeout(Duration::from_millis(800), changes.next()).await.is_err());
}

/// As the kubelet does: a new folder, and then one rename of the link `..data`.
fn publish(volume: &Path, version: &str) {
    fs::create_dir(volume.join(version)).unwrap();
    fs::write(volume.join(version).join("config"), "same").unwrap();
    let old = fs::read_link(volume.join("..data"));
    symlink(version, volume.join("..data_tmp")).unwrap();
    fs::rename(volume.join("..data_tmp"), volume.join("..data")).unwrap();
    if let Ok(old) = old {
        fs::remove_dir_all(volume.join(old)).unwrap();
    }
}

#[tokio::test]
async fn each_rename_by_an_editor_is_seen() {
    let folder = TempDir::new().unwrap();
    let (path, draft) = (folder.path().join("config"), folder.path().join("config~"));
    fs::write(&path, "0").unwrap();
    let mut changes = watch::file(&path).unwrap();

    for text in ["1", "2"] {
        fs::write(&draft, text).unwrap();
        one_change(&mut changes, || fs::rename(&draft, &path).unwrap()).await;
    }
}

#[tokio::test]
async fn each_swap_of_a_kubernetes_volume_is_seen() {
    let volume = TempDir::new().unwrap();
    let path = volume.path().join("config");
    publish(volume.path(), "..0");
    symlink("..data/config", &path).unwrap();
    let mut changes = watch::file(&path).unwrap();

    one_change(&mut changes, || publish(volume.path(), "..1")).await;
    one_change(&mut changes, || publish(volume.path(), "..2")).await;
    // This goes through the links, into a folder that did not exist at first.
    one_change(&mut changes, || fs::write(&path, "edit").unwrap()).await;
}

#[tokio::test]
async fn a_burst_of_writes_to_two_files_is_one_change() {
    let folder = TempDir::new().unwrap();
    let paths = ["crt", "key"].map(|name| folder.path().join(name));
    let mut changes = watch::files(&paths).unwrap();

    // On the test's one thread, so that the stream looks between the writes.
    let burst = async {
        for (text, path) in paths.iter().cycle().take(100).enumerate() {
            fs::write(path, text.to_string()).unwrap();
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    assert_eq!(tokio::join!(changes.next(), burst).0, Some(()));

    no_change(&mut changes).await;
}

#[tokio::test]
async fn reading_it_or_writing_its_neighbour_is_no_change() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("config");
    fs::write(&path, "0").unwrap();
    let mut changes = watch::file(&path).unwrap();

    fs::read(&path).unwrap();
    fs::write(folder.path().join("log"), "line").unwrap();

    no_change(&mut changes).await;
}

#[tokio::test]
async fn it_is_followed_when_its_folder_goes_and_comes_back() {
    let root = TempDir::new().unwrap();
    let (folder, path) = (root.path().join("etc"), root.path().join("etc/config"));
    let create = || fs::create_dir(&folder).and_then(|()| fs::write(&path, "0")).unwrap();
    create();
    let mut changes = watch::file(&path).unwrap();

    one_change(&mut changes, || fs::remove_dir_all(&folder).unwrap()).await;
    one_change(&mut changes, create).await;
    one_change(&mut changes, || fs::write(&path, "1").unwrap()).await;
}
