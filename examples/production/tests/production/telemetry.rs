use crate::support::{Collector, Notes, Port, Stack};

/// The exporter's timer never fires, so only the flush can send anything.
fn exporting(stack: &Stack, endpoint: String) -> Notes {
    let notes = stack.notes().env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
    notes.env("OTEL_BSP_SCHEDULE_DELAY", 3_600_000)
}

#[tokio::test]
async fn the_spans_of_the_last_request_and_the_last_release_are_exported() {
    let (stack, collector) = tokio::join!(Stack::migrated(), Collector::start());
    let mut replica = exporting(&stack, collector.url()).serve().await;
    replica.create("traced").await;
    assert!(collector.spans().is_empty());

    replica.stop().await;

    let spans = collector.spans();
    let expected = ["POST /notes", "publish", "release broker", "release cache", "release pool"];
    let seen: Vec<_> = spans.iter().filter(|span| expected.contains(&span.as_str())).collect();
    assert_eq!(seen, expected, "{spans:?}");
}

#[tokio::test]
async fn the_spans_of_a_failed_start_are_exported() {
    let (stack, collector) = tokio::join!(Stack::empty(), Collector::start());

    exporting(&stack, collector.url()).launch().process.exits_with(3).await;

    let spans = collector.spans();
    assert!(spans.contains(&"release pool".into()), "{spans:?}");
}

#[tokio::test]
async fn the_span_of_the_migration_job_is_exported() {
    let (stack, collector) = tokio::join!(Stack::empty(), Collector::start());

    exporting(&stack, collector.url()).migrate().exits_with(0).await;

    assert!(collector.spans().contains(&"migrate".into()));
}

#[tokio::test]
async fn a_collector_that_never_answers_does_not_fail_the_stop() {
    let (stack, port) = (Stack::migrated().await, Port::reserve());
    let _silent = tokio::net::TcpListener::bind(port.address()).await.unwrap();
    let mut replica = exporting(&stack, format!("http://{}", port.address())).serve().await;

    let output = replica.stop().await;

    assert!(output.contains("the last spans were not exported"));
}
