//! SIGHUP reads the settings file again, and a bad one changes nothing.

use std::fs;
use std::net::SocketAddr;

use lifespan_tests::client::{Http1, get};
use lifespan_tests::process::{Process, Signal};

use crate::home::{HalfSent, Home, list, post, until};

const FILE: (&str, &str) = ("SETTINGS_FILE", "settings.json");
const RELOADED: &str = "reloaded replaced=";

async fn start_with(settings: &str) -> (Home, Process, SocketAddr) {
    let home = Home::new();
    fs::write(home.path(FILE.1), settings).unwrap();
    let (service, address) = home.start(&[FILE]).await;
    (home, service, address)
}

/// Sends SIGHUP, and gives the next line of the log that has `text`.
async fn hang_up(service: &Process, text: &str) -> String {
    let earlier = service.output().lines_with(text).count();
    service.signal(Signal::SIGHUP);
    service.wait_for_lines(text, earlier + 1).await.remove(earlier)
}

#[tokio::test]
async fn a_new_database_gets_its_tables_and_the_old_one_is_closed() {
    let (home, service, address) = start_with("{}").await;
    assert_eq!(post(address, "before").await, 201);

    fs::write(home.path(FILE.1), r#"{"database_url": "sqlite:other.db"}"#).unwrap();
    assert!(hang_up(&service, RELOADED).await.contains(r#"replaced="config, db""#));
    assert_eq!(post(address, "after").await, 201);
    assert_eq!(list(address).await, ["after"]);
    service.wait_for(r#"released field="db""#).await;
    assert!(!home.path("notes.db-wal").exists());
    assert_eq!(home.stored().await, ["before"]);
}

#[tokio::test]
async fn a_slow_upload_keeps_no_old_pool_open_and_goes_to_the_new_one() {
    let (home, service, address) = start_with("{}").await;
    let request = HalfSent::post(address, "in flight").await;
    fs::write(home.path(FILE.1), r#"{"database_url": "sqlite:other.db"}"#).unwrap();
    hang_up(&service, RELOADED).await;
    service.wait_for(r#"released field="db""#).await;

    let mut client = Http1::over(request.finish().await);
    assert_eq!(client.response().await.unwrap().status, 201);
    assert_eq!((home.stored().await, list(address).await), (vec![], vec!["in flight".into()]));
}

#[tokio::test]
async fn a_new_delivery_file_is_used_and_the_pool_stays() {
    let (home, service, address) = start_with(r#"{"delivery_file": "first.jsonl"}"#).await;
    fs::write(home.path(FILE.1), "{}").unwrap();
    assert!(hang_up(&service, RELOADED).await.contains(r#"replaced="config""#));
    assert_eq!(post(address, "hello").await, 201);
    until("a delivery", async || {
        home.path("first.jsonl").exists() || home.path("delivered.jsonl").exists()
    })
    .await;
    // A run that began before the reload may have delivered the first note.
    assert_eq!(post(address, "again").await, 201);
    assert_eq!(home.delivered().await.last().unwrap(), "again");
}

#[tokio::test]
async fn a_bad_file_changes_nothing_and_the_log_names_the_cause() {
    let good = r#"{"database_url": "sqlite:first.db"}"#;
    let (home, service, address) = start_with(good).await;
    fs::write(home.path("poem.txt"), "Not a database at all. ".repeat(50)).unwrap();
    assert_eq!(post(address, "kept").await, 201);

    for (settings, field, cause) in [
        (Some(""), "config", "settings.json: EOF while parsing a value"),
        (Some(&good[..good.len() - 1]), "config", "settings.json: EOF while parsing an object"),
        (Some(r#"{"database": "x"}"#), "config", "unknown field `database`"),
        (Some(r#"{"port": 70000}"#), "config", "expected u16"),
        (None, "config", "settings.json: No such file"),
        (Some(r#"{"database_url": "sqlite:no/folder.db"}"#), "db", "unable to open database"),
        (Some(r#"{"database_url": "sqlite:poem.txt"}"#), "schema", "file is not a database"),
    ] {
        match settings {
            Some(settings) => fs::write(home.path(FILE.1), settings).unwrap(),
            None => fs::remove_file(home.path(FILE.1)).unwrap(),
        }
        let line = hang_up(&service, cause).await;
        assert!(line.contains(&format!("field={field:?}")), "{line}");
        assert_eq!(list(address).await, ["kept"]);
        until("health to show it", async || {
            let ready = get(address, "/readyz").await.unwrap();
            assert_eq!(ready.status, 200);
            ready.body.contains(r#""status":"degraded""#)
        })
        .await;
    }
    assert!(!service.output().has(RELOADED));

    fs::write(home.path(FILE.1), good).unwrap();
    assert!(hang_up(&service, RELOADED).await.contains(r#"replaced="""#));
    let ready = get(address, "/readyz").await.unwrap();
    assert!(ready.body.contains(r#""status":"ok""#), "{ready:?}");
}

#[tokio::test]
async fn a_new_port_is_reported_until_it_is_changed_back() {
    let home = Home::new();
    fs::write(home.path(FILE.1), r#"{"port": 0}"#).unwrap();
    let (service, address) = home.start(&[FILE, ("PORT", "")]).await;
    for (port, status) in [(1, "degraded"), (0, "up")] {
        fs::write(home.path(FILE.1), format!(r#"{{"port": {port}}}"#)).unwrap();
        hang_up(&service, RELOADED).await;
        let ready = get(address, "/readyz").await.unwrap();
        assert!(ready.body.contains(&format!(r#""port":"{status}""#)), "{ready:?}");
    }
    assert!(service.wait_for("kept as it was built").await.contains(r#"field="port""#));
}

#[tokio::test]
async fn a_variable_overrides_the_file() {
    let home = Home::new();
    fs::write(home.path(FILE.1), r#"{"database_url": "sqlite:file.db"}"#).unwrap();
    let _service = home.start(&[FILE, ("DATABASE_URL", "sqlite:variable.db")]).await;
    assert!(home.path("variable.db").exists() && !home.path("file.db").exists());
}

#[tokio::test]
async fn without_a_file_sighup_replaces_nothing() {
    let home = Home::new();
    let (service, address) = home.start(&[]).await;
    assert!(hang_up(&service, RELOADED).await.contains(r#"replaced="""#));
    assert_eq!(post(address, "hello").await, 201);
}
