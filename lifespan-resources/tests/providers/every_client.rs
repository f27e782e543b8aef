//! What holds for every client of a server.

use lifespan::Provider;
use lifespan_resources as resources;

use crate::support::*;

macro_rules! clients {
    ($($name:ident: $server:ident, $make:expr;)*) => {$(
        mod $name {
            use super::*;

            #[tokio::test]
            async fn a_server_that_is_away_fails_the_start_with_the_cause() {
                away(Server::$server().await, $make).await;
            }

            #[tokio::test]
            async fn it_is_not_ready_while_the_server_is_dead_and_then_recovers() {
                killed(Server::$server().await, $make).await;
            }

            #[tokio::test]
            async fn a_hung_server_does_not_hold_up_the_stop() {
                hung(Server::$server().await, $make).await;
            }

            #[tokio::test]
            async fn a_reload_moves_to_another_server_and_leaves_no_connection() {
                reloaded(Server::$server().await, Server::$server().await, $make).await;
            }
        }
    )*};
}

clients! {
    sqlx_postgres: postgres, resources::sqlx::postgres;
    sqlx_mysql: mariadb, resources::sqlx::mysql;
    deadpool: postgres, resources::deadpool_postgres::pool;
    redis: redis, resources::redis::connection;
    nats: nats, resources::nats::client;
}

async fn away<P: Provider>(mut server: Server, make: fn(String) -> P) {
    server.kill();
    let url = server.url();

    assert_has(&failure(move || make(url.clone())).await, "Connection refused");
}

async fn killed<P: Provider>(mut server: Server, make: fn(String) -> P) {
    let running = start(server.url(), make).await;
    assert!(is_ready(&running).await);

    server.kill();
    eventually(false, async || is_ready(&running).await).await;
    server.start().await;
    eventually(true, async || is_ready(&running).await).await;

    running.shutdown().await.unwrap();
    assert_no_password("");
}

async fn hung<P: Provider>(server: Server, make: fn(String) -> P) {
    let running = start(server.url(), make).await;
    server.freeze();
    eventually(false, async || is_ready(&running).await).await;

    // Only NATS fails, since it cannot confirm its last messages. No release runs out of time.
    match running.shutdown().await {
        Ok(()) => assert!(!server.url().starts_with("nats")),
        Err(error) => assert_has(&error.to_string(), "the NATS server did not answer within 2s"),
    }
    assert_no_password("");
}

async fn reloaded<P: Provider>(old: Server, new: Server, make: fn(String) -> P) {
    let (url, current) = tokio::sync::watch::channel(old.url());
    let running = one(move || make(current.borrow().clone())).start().await.unwrap();
    assert_ne!(old.connections(), 0);

    url.send_replace(new.url());
    reload(&running).await.unwrap();

    eventually(0, async || old.connections()).await;
    assert_ne!(new.connections(), 0);
    assert!(is_ready(&running).await);
    running.shutdown().await.unwrap();
    eventually(0, async || new.connections()).await;
    assert_no_password("");
}

#[tokio::test]
async fn a_wrong_password_is_named_as_the_cause_and_not_shown() {
    async fn refusal<P: Provider>(server: &Server, make: fn(String) -> P) -> String {
        let url = server.url().replace("s3cret", "s3cret-wrong");
        failure(move || make(url.clone())).await
    }

    let (postgres, redis, nats) = tokio::join!(Server::postgres(), Server::redis(), Server::nats());

    assert_has(&refusal(&postgres, resources::sqlx::postgres).await, "authentication failed");
    let deadpool = refusal(&postgres, resources::deadpool_postgres::pool).await;
    assert_has(&deadpool, "authentication failed");
    assert_has(&refusal(&redis, resources::redis::connection).await, "WRONGPASS");
    assert_has(&refusal(&nats, resources::nats::client).await, "authorization violation");
}

#[tokio::test]
async fn a_malformed_url_is_refused_without_its_password() {
    async fn refuses<P: Provider + std::fmt::Debug>(scheme: &str, make: fn(String) -> P) {
        let closed = Port::reserve();
        let (address, port) = (closed.address(), closed.address().port());
        for url in [
            format!("{scheme}://test:s3cret@127.0.0.1:port"),
            format!("{scheme}://127.0.0.1:{port}/s3cret@{address}"),
            format!("{scheme}://127.0.0.1:{port}?s3cret@{address}"),
            format!("{scheme}://127.0.0.1:{port}/s3cret=@{address}"),
            format!("{scheme}://127.0.0.1:{port}?k=s3cret@{address}"),
            format!("{scheme}://{address}?sslpassword=s3cret"),
            format!("other://test:s3cret@{address}"),
        ] {
            assert_no_password(&format!("{:?}", make(url.clone())));
            assert_has(&failure(move || make(url.clone())).await, "the URL is not valid");
        }
    }

    refuses("postgres", resources::sqlx::postgres).await;
    refuses("mysql", resources::sqlx::mysql).await;
    refuses("postgres", resources::sqlx::sqlite).await;
    refuses("postgres", resources::deadpool_postgres::pool).await;
    refuses("redis", resources::redis::connection).await;
    refuses("nats", resources::nats::client).await;
}
