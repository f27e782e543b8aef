//! PostgreSQL as a lifespan of its own, which both the service and the migration job mount.

use std::time::Duration;

use lifespan::lifespan;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgConnection, PgPool};

#[lifespan(module = extract)]
pub struct Database {
    #[input]
    options: PgConnectOptions,

    #[resource(
        acquire = connect(options).await?,
        retry = 4,
        check = pool.acquire().await?,
        release = pool.close().await,
    )]
    pool: PgPool,
}

async fn connect(options: &PgConnectOptions) -> sqlx::Result<PgPool> {
    // A pool would report a refused connection only as "pool timed out".
    PgConnection::connect_with(options).await?.close().await?;
    let pool = PgPoolOptions::new().acquire_timeout(Duration::from_secs(3));
    Ok(pool.connect_lazy_with(options.clone()))
}
