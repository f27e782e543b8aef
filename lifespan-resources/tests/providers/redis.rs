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
