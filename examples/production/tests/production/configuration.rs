use crate::support::{Notes, Port};

#[tokio::test]
async fn a_missing_setting_is_named() {
    let output = Notes::default().env("DATABASE_URL", " ").migrate().exits_with(1).await;

    assert_eq!(output, "Error: DATABASE_URL is not set\n");
}

#[tokio::test]
async fn a_bad_url_is_refused_without_its_password() {
    let notes =
        Notes::default().env("DATABASE_URL", "postgres://notes:secret@127.0.0.1:port/notes");

    let output = notes.migrate().exits_with(3).await;

    let (_, report) = output.split_once("Error: ").unwrap();
    assert!(report.contains("pool") && report.contains("the URL is not valid"));
    assert!(!output.contains("secret"));
}

#[tokio::test]
async fn an_unreachable_database_fails_the_start_with_the_cause() {
    let closed = Port::reserve();
    let url = format!("postgres://notes:secret@{}/notes", closed.address());

    let output = Notes::default().env("DATABASE_URL", url).migrate().exits_with(3).await;

    let (_, report) = output.split_once("Error: ").unwrap();
    assert!(report.contains("pool") && report.contains("Connection refused"));
    assert!(!output.contains("secret"));
}

#[tokio::test]
async fn an_unknown_command_shows_the_usage() {
    let output = Notes::default().spawn("server").exits_with(1).await;

    assert!(output.contains("usage: notes serve | notes migrate"));
}
