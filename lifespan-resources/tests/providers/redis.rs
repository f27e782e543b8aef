use lifespan::Provider;
use lifespan_resources::redis::connection;
use redis::AsyncTypedCommands;

use crate::support::*;

#[tokio::test]
async fn commands_fail_at_once_while_the_server_is_away_and_one_check_recovers() {
    let mut server = Server::redis().await;
    let running = start(server.url(), connection).await;
    let mut redis = running.handle().value().clone();
    redis.set("key", "value").await.unwrap();

    server.kill();
    // With redis's own retries, these would take over ten minutes.
    let commands = async {
        for _ in 0..100 {
            assert!(redis.get("key").await.is_err());
        }
    };
    tokio::time::timeout(PATIENCE, commands).await.unwrap();
    // Lets the last attempt to reconnect fail too, so that its error is what the manager holds.
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    server.start().await;

    connection(server.url()).check(&redis).await.unwrap();
    redis.set("key", "value").await.unwrap();
    running.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_password_that_is_refused_at_a_reconnect_is_a_loss() {
    let server = Server::redis().await;
    let running = start(server.url(), connection).await;
    let mut redis = running.handle().value().clone();
    let user: String = redis::cmd("ACL").arg("WHOAMI").query_async(&mut redis).await.unwrap();
    let change = ["SETUSER", &user, "resetpass", ">another"];
    redis::cmd("ACL").arg(&change).exec_async(&mut redis).await.unwrap();
    let _ = redis::cmd("CLIENT")
        .arg(&["KILL", "USER", &user, "SKIPME", "no"])
        .exec_async(&mut redis)
        .await;

    eventually(false, async || is_ready(&running).await).await;
    tokio::time::timeout(PATIENCE, running.stopped()).await.unwrap();
    assert_has(&running.shutdown().await.unwrap_err().to_string(), "refused the password");
}
