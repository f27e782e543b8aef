//! A client that shares no code with the server: grpcurl, on grpc-go. `.ci/grpcurl` runs these.

use std::process::Stdio;

use lifespan_tests::soon;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;

use crate::app::Served;
use crate::certificates::Authority;
use crate::grpc_service::{server, start};

const NOTES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/grpc");

fn grpcurl(served: &Served, options: &[&str], method: &str) -> Command {
    let mut command = Command::new("grpcurl");
    command.args(options).args([&served.address().to_string(), method]).kill_on_drop(true);
    command
}

/// What it prints, on either stream.
async fn call(served: &Served, transport: &[&str], method: &str, json: &str) -> String {
    let options = [transport, &["-import-path", NOTES, "-proto", "notes.proto", "-d", json]];
    let output = grpcurl(served, &options.concat(), method).output();
    let output = soon("grpcurl", output).await.expect("grpcurl is not installed");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[tokio::test]
#[ignore = "needs grpcurl"]
async fn calls_streams_and_statuses() {
    let (served, _) = start().await;
    for (method, json, expected) in [
        ("Add", r#""db""#, r#""notes""#),
        ("Follow", r#""once""#, r#""first""#),
        ("Import", r#""a" "b" "c""#, r#""3""#),
        ("Add", r#""cache""#, "Code: Unavailable"),
        ("Add", r#""panic""#, "Code: Internal"),
        ("Add", r#""in a transaction, conflict""#, "Code: Internal"),
    ] {
        let said = call(&served, &["-plaintext"], &format!("notes.Notes/{method}"), json).await;
        assert!(said.contains(expected), "{method} {json}: {said}");
    }
    let said = call(&served, &["-plaintext", "-max-time", "2"], "notes.Notes/Add", r#""wait""#);
    assert!(said.await.contains("DeadlineExceeded"));
    assert!(served.stop().await.contains(&"call over".to_owned()));
}

#[tokio::test]
#[ignore = "needs grpcurl"]
async fn a_call_over_tls() {
    let authority = Authority::new();
    let root = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&root, authority.pem()).unwrap();
    let served = Served::start(|l| server().tls(authority.server()).on_listen(l.tell())).await;
    let tls = ["-cacert", root.path().to_str().unwrap(), "-servername", "localhost"];
    assert_eq!(call(&served, &tls, "notes.Notes/Add", r#""db""#).await, "\"notes\"\n");
    served.stop().await;
}

#[tokio::test]
#[ignore = "needs grpcurl"]
async fn a_health_watch_hears_of_the_stop_and_ends_cleanly() {
    let (served, _) = start().await;
    let protoset = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&protoset, tonic_health::pb::FILE_DESCRIPTOR_SET).unwrap();
    let options = ["-plaintext", "-format", "text", "-protoset", protoset.path().to_str().unwrap()];
    let mut watch = grpcurl(&served, &options, "grpc.health.v1.Health/Watch");
    let mut watch = watch.stdout(Stdio::piped()).spawn().expect("grpcurl is not installed");
    let (mut stdout, mut said) = (BufReader::new(watch.stdout.take().unwrap()), String::new());
    soon("a status", stdout.read_line(&mut said)).await.unwrap();
    assert_eq!(said, "status: SERVING\n");

    served.stop().await;
    soon("the rest", stdout.read_to_string(&mut said)).await.unwrap();
    assert!(said.ends_with("status: NOT_SERVING\n"), "{said:?}");
    assert!(watch.wait().await.unwrap().success());
}
