//! A start that fails says why, exits with 3, and leaves nothing behind.

use std::fs;
use std::net::TcpListener;

use crate::home::{Home, post};

#[tokio::test]
async fn a_bad_database_url_names_the_field_and_the_cause_and_never_reaches_the_port() {
    let home = Home::new();
    fs::write(home.path("poem.txt"), "Not a database at all. ".repeat(50)).unwrap();
    // An attempt to bind would be a second failure in the report.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    for (url, field, cause) in [
        ("postgres://app:hunter2@db/notes", "db", "DATABASE_URL must start with `sqlite:`"),
        ("sqlite:no/such/folder/notes.db", "db", "unable to open database file"),
        ("sqlite:notes.db?mode=sideways", "db", "sideways"),
        ("sqlite:poem.txt", "schema", "file is not a database"),
    ] {
        let exit = home.launch(&[("DATABASE_URL", url), ("PORT", &port)]).exit().await;
        exit.code(3).reported(&[field, cause]).never_said("listen").never_said("hunter2");
    }
}

#[tokio::test]
async fn a_taken_port_releases_everything() {
    let home = Home::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let exit = home.launch(&[("PORT", &address.port().to_string())]).exit().await;
    exit.code(3)
        .reported(&["cannot listen on", &address.to_string(), "in use"])
        .logged(&[r#"acquired field="db""#, r#"released field="db""#]);
    // SQLite removes its write-ahead log when the last connection closes.
    assert!(home.path("notes.db").exists() && !home.path("notes.db-wal").exists());
}

#[tokio::test]
async fn a_bad_port_is_named_before_the_database_is_opened() {
    let home = Home::new();
    home.launch(&[("PORT", "eighty")]).exit().await.code(3).reported(&[r#"PORT is "eighty""#]);
    assert!(!home.path("notes.db").exists());
}

#[tokio::test]
async fn settings_may_have_stray_spaces() {
    let home = Home::new();
    let (_service, address) =
        home.start(&[("PORT", " 0\n"), ("DATABASE_URL", " sqlite://other.db ")]).await;
    assert_eq!(post(address, "hello").await, 201);
    assert!(home.path("other.db").exists());
}
