use ::redis::aio::ConnectionManager;
use ::redis::{AsyncTypedCommands, cmd};
use lifespan_resources::redis::{claims, connection};

use super::*;

/// With the provider's options, but without its checks, which would reconnect.
async fn connect(server: &Server) -> ConnectionManager {
    let running = start(server.url(), connection).await;
    let redis = running.handle().value().clone();
    running.shutdown().await.unwrap();
    redis
}

#[tokio::test]
async fn it_keeps_the_rules() {
    let server = Server::redis().await;
    let redis = connect(&server).await;

    keeps_the_rules(|service| claims(&redis, service)).await;
    one_rival_wins((0..5).map(|_| claims(&redis, "notes")), 100).await;
}

#[tokio::test]
async fn it_honours_version_1() {
    let server = Server::redis().await;
    let redis = connect(&server).await;
    let load = async |sample: String| {
        for line in sample.lines().filter(|line| !line.starts_with('#')) {
            let words: Vec<_> = line.split('\t').collect();
            cmd(words[0]).arg(&words[1..]).exec_async(&mut redis.clone()).await.unwrap();
        }
    };

    honours_the_sample(include_str!("v1/redis.txt"), load, |name| claims(&redis, name)).await;
}

#[tokio::test]
async fn every_key_expires_25_hours_after_its_instant() {
    let server = Server::redis().await;
    let mut redis = connect(&server).await;
    let (claims, now) = (claims(&redis, "notes"), SystemTime::now());
    assert!(claims.claim("report", now + 100 * HOUR).await.is_err());

    for instant in [now - 23 * HOUR, now + 23 * HOUR] {
        assert!(claims.claim("report", instant).await.unwrap());
        let key = format!("lifespan:claims:v1:5:notes:report:{}", millis(instant));
        let expiry: i64 = cmd("PEXPIRETIME").arg(key).query_async(&mut redis).await.unwrap();
        assert!((expiry - millis(instant + 25 * HOUR)).abs() < 60_000);
    }
    assert_eq!(redis.keys("*").await.unwrap().len(), 2);
}

#[tokio::test]
async fn the_first_claim_after_a_restart_of_redis_is_granted() {
    let mut server = Server::redis().await;
    let claims = claims(&connect(&server).await, "notes");
    server.kill();
    assert!(claims.claim("report", SystemTime::now()).await.is_err());
    // Lets the last attempt to reconnect fail too, so that its error is what the manager holds.
    tokio::time::sleep(Duration::from_millis(100)).await;
    server.start().await;

    assert!(claims.claim("report", SystemTime::now()).await.unwrap());
}

#[tokio::test]
async fn a_claim_whose_first_answer_comes_too_late_is_still_granted() {
    let server = Server::redis().await;
    let claims = claims(&connect(&server).await, "notes");

    // The manager waits 500 ms for an answer. The timers share a thread, so they keep their order.
    server.freeze();
    let (granted, ()) = tokio::join!(claims.claim("report", SystemTime::now()), async {
        tokio::time::sleep(Duration::from_millis(600)).await;
        server.thaw();
    });

    assert!(granted.unwrap());
}

#[tokio::test]
async fn runs_are_skipped_while_redis_is_away() {
    let mut server = Server::redis().await;
    let redis = connect(&server).await;

    skips_runs_while_the_store_is_away(&mut server, move || claims(&redis, "notes")).await;
}
