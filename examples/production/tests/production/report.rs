use crate::support::{Stack, eventually};

#[tokio::test]
async fn three_replicas_write_each_report_once() {
    let stack = Stack::migrated().await;
    stack.postgres.execute("insert into notes (text) values ('one'), ('two')").await;
    let replica = || stack.notes().env("REPORT_AT", "* * * * * *").serve();
    let mut replicas: [_; 3] = tokio::join!(replica(), replica(), replica()).into();
    let count = async |query| stack.postgres.count(query).await;
    let tables = "select count(*) from pg_tables where tablename = 'lifespan_claims_v1'";
    eventually(1, async || count(tables).await).await;

    let instants = "select count(distinct instant) from lifespan_claims_v1";
    let before = count(instants).await;
    eventually(true, async || count(instants).await >= before + 3).await;

    let mut reports = 0;
    for replica in &mut replicas {
        reports += replica.stop().await.matches("nightly totals notes=2 unpublished=0").count();
    }
    assert_eq!(reports as i64, count(instants).await);
}

#[tokio::test]
async fn an_unknown_zone_fails_the_start() {
    let stack = Stack::migrated().await;

    let mut replica = stack.notes().env("REPORT_ZONE", "Europe/Berlim").launch();

    let output = replica.process.exits_with(3).await;
    let (_, error) = output.split_once("Error: ").unwrap();
    assert!(error.contains("report") && error.contains("Europe/Berlim"));
}
