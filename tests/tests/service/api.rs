//! What a newcomer sees: the routes, the probes and the log.

use lifespan_tests::client::{Http1, get};
use lifespan_tests::process::Signal;

use crate::home::{Home, list, post, post_on};

#[tokio::test]
async fn a_note_is_created_listed_and_delivered_with_its_text_unchanged() {
    let home = Home::new();
    let (_service, address) = home.start(&[]).await;
    let created = post_on(&mut Http1::connect(address).await.unwrap(), "hello").await.unwrap();
    assert_eq!((created.status, &*created.body), (201, r#"{"id":1,"text":"hello"}"#));

    let awkward = "two\nlines, '); drop table notes; -- {\"id\":1} \0 ü 🙂";
    assert_eq!(post(address, awkward).await, 201);
    assert_eq!(list(address).await, ["hello", awkward]);
    assert_eq!(home.delivered().await, ["hello", awkward]);
}

#[tokio::test]
async fn a_bad_body_is_refused_with_the_reason() {
    let home = Home::new();
    let (_service, address) = home.start(&[]).await;
    for (kind, body, status, reason) in [
        ("application/json", "{", 400, "EOF"),
        ("application/json", r#"{"title": "x"}"#, 422, "missing field `text`"),
        ("text/plain", r#"{"text": "x"}"#, 415, "application/json"),
    ] {
        let mut client = Http1::connect(address).await.unwrap();
        let response = client.post("/notes", kind, body).await.unwrap();
        assert!(response.status == status && response.body.contains(reason), "{response:?}");
    }
    assert_eq!(list(address).await, [""; 0]);
}

#[tokio::test]
async fn the_probes_answer() {
    let home = Home::new();
    let (_service, address) = home.start(&[]).await;
    assert_eq!(get(address, "/livez").await.unwrap().status, 200);
    let ready = get(address, "/readyz").await.unwrap();
    assert!(ready.status == 200 && ready.body.contains(r#""db":"#), "{ready:?}");
}

#[tokio::test]
async fn the_log_has_each_step_up_and_down_with_its_duration_and_no_colour_in_a_pipe() {
    let home = Home::new();
    let (mut service, _) = home.start(&[]).await;
    service.signal(Signal::SIGINT);
    let exit = service.exit().await;
    exit.code(0).never_said("\x1b").logged(&[
        r#"acquired field="db" took="#,
        r#"field="schema" took="#,
        "listening address=127.0.0.1:",
        "ready took=",
        "stopping cause=SIGINT",
        r#"field="outbox" took="#,
        r#"released field="db" took="#,
        "stopped took=",
    ]);
    assert_eq!(exit.output.stderr(), "");
}
