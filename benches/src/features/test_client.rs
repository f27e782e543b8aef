//! A whole test: its start, its requests and its teardown.

use std::time::Instant;

use anyhow::Result;
use axum_test::TestServer;
use lifespan::testing;

use crate::measure::compare;
use crate::servers::{Content, plain_router, router};
use crate::table::{Target, Unit, row};

pub fn run() -> Result<()> {
    for requests in [1, 1000] {
        let test = async |client: &TestServer| {
            for _ in 0..requests {
                client.get("/small").await.assert_status_ok();
            }
        };
        let with_lifespan = async || {
            Ok(testing::client(Content::builder(), router(), async |client, _| test(client).await)
                .await?)
        };
        let by_hand = async || {
            test(&TestServer::new(plain_router())).await;
            Ok(())
        };
        let [ours, theirs] = compare(101, [&|| time(with_lifespan), &|| time(by_hand)])?;
        let work = format!("a test of {requests} requests");
        row(&work, ours, "axum-test alone", theirs, Unit::Seconds, Target::None);
    }
    Ok(())
}

/// On the runtime that `#[tokio::test]` builds.
#[tokio::main(flavor = "current_thread")]
async fn time(test: impl AsyncFn() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    test().await?;
    Ok(began.elapsed().as_secs_f64())
}
