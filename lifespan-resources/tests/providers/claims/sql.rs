use lifespan_resources::sqlx::claims;
use sqlx::pool::PoolOptions;
use sqlx::{AssertSqlSafe, Database, PgPool, Pool};
use tempfile::TempDir;

use super::*;

async fn connect<DB: Database>(url: &str) -> Pool<DB> {
    PoolOptions::new().max_connections(1).connect(url).await.unwrap()
}

async fn postgres() -> (String, Server) {
    let server = Server::postgres_with_room_for(20).await;
    (server.url(), server)
}

async fn mysql() -> (String, Server) {
    let server = Server::mariadb().await;
    (server.url(), server)
}

async fn sqlite() -> (String, TempDir) {
    let folder = TempDir::new().unwrap();
    (format!("sqlite://{}/db?mode=rwc", folder.path().display()), folder)
}

macro_rules! databases {
    ($($name:ident: $db:ty, $start:ident, $sample:literal;)*) => {$(
        mod $name {
            use super::*;

            async fn execute(pool: &Pool<$db>, sql: String) {
                sqlx::raw_sql(AssertSqlSafe(sql)).execute(pool).await.unwrap();
            }

            async fn rows(pool: &Pool<$db>) -> i64 {
                let count = sqlx::query_scalar("select count(*) from lifespan_claims_v1");
                count.fetch_one(pool).await.unwrap()
            }

            #[tokio::test]
            async fn it_keeps_the_rules() {
                let (url, _store) = $start().await;
                let pool = connect::<$db>(&url).await;

                keeps_the_rules(|service| claims(&pool, service)).await;
            }

            #[tokio::test]
            async fn it_honours_version_1() {
                let (url, _store) = $start().await;
                let pool = connect::<$db>(&url).await;

                let load = async |sample| execute(&pool, sample).await;
                honours_the_sample(include_str!($sample), load, |name| claims(&pool, name)).await;
            }

            #[tokio::test]
            async fn of_five_rivals_one_wins_even_as_they_make_the_table() {
                let (url, _store) = $start().await;
                let mut pools = Vec::new();
                for _ in 0..5 {
                    pools.push(connect::<$db>(&url).await);
                }
                let rivals = || pools.iter().map(|pool| claims(pool, "notes"));

                for _ in 0..10 {
                    one_rival_wins(rivals(), 1).await;
                    // Each pool has one connection, so this waits for the winner's delete.
                    for pool in &pools {
                        assert_eq!(rows(pool).await, 1);
                    }
                    execute(&pools[0], "drop table lifespan_claims_v1".into()).await;
                }
                one_rival_wins(rivals(), 100).await;
            }

            #[tokio::test]
            async fn it_forgets_only_claims_that_it_would_refuse() {
                let (url, _store) = $start().await;
                let pool = connect::<$db>(&url).await;
                let (claims, now) = (claims(&pool, "notes"), SystemTime::now());
                assert!(claims.claim("report", now).await.unwrap());
                let row = |instant| format!("({instant}, 'retired', 'task')");
                let mut old: Vec<_> = (0..1500).map(|n| row(millis(now - 26 * HOUR) - n)).collect();
                old.push(row(millis(now - 24 * HOUR - HOUR / 2)));
                let insert = format!("insert into lifespan_claims_v1 values {}", old.join(","));
                execute(&pool, insert).await;

                // Neither a fast clock nor a wrong one decides what is old.
                assert!(claims.claim("report", now + 100 * HOUR).await.is_err());
                assert!(claims.claim("report", now + 23 * HOUR).await.unwrap());
                assert_eq!(rows(&pool).await, 500 + 1 + 2);
                assert!(claims.claim("report", now + 22 * HOUR).await.unwrap());
                assert_eq!(rows(&pool).await, 1 + 3);
            }
        }
    )*};
}

databases! {
    on_postgres: sqlx::Postgres, postgres, "v1/postgres-and-sqlite.sql";
    on_mysql: sqlx::MySql, mysql, "v1/mysql.sql";
    on_sqlite: sqlx::Sqlite, sqlite, "v1/postgres-and-sqlite.sql";
}

#[tokio::test]
async fn the_loser_gets_no_error_from_a_postgres_that_is_serializable() {
    let (url, _server) = postgres().await;
    let url = format!("{url}?options[default_transaction_isolation]=serializable");
    let mut rivals = Vec::new();
    for _ in 0..5 {
        rivals.push(claims(&connect::<sqlx::Postgres>(&url).await, "notes"));
    }

    one_rival_wins(rivals, 100).await;
}

#[tokio::test]
async fn a_user_who_cannot_make_the_table_is_told_so_and_can_use_the_documented_one() {
    let (url, _server) = postgres().await;
    let owner: PgPool = connect(&url).await;
    let execute = async |sql: String| sqlx::raw_sql(AssertSqlSafe(sql)).execute(&owner).await;
    execute("revoke create on schema public from public".into()).await.unwrap();
    execute("create user plain password 'plain'".into()).await.unwrap();
    let address = url.rsplit_once('@').unwrap().1;
    let pool: PgPool = connect(&format!("postgres://plain:plain@{address}")).await;
    let (claims, now) = (claims(&pool, "notes"), SystemTime::now());

    let error = claims.claim("report", now).await.unwrap_err().to_string();
    assert_has(&error, "lifespan_claims_v1 is missing");
    assert_has(&error, "permission denied");

    let manual = include_str!("../../../../docs/recipes.md");
    let (create, _) = manual.split_once("```sql").unwrap().1.split_once("```").unwrap();
    execute(create.into()).await.unwrap();
    execute("insert into lifespan_claims_v1 values (0, 'old', 'old')".into()).await.unwrap();
    execute("grant select, insert on lifespan_claims_v1 to plain".into()).await.unwrap();
    logs();
    assert!(claims.claim("report", now).await.unwrap());
    assert!(!claims.claim("report", now).await.unwrap());
    assert_has(&logs(), "permission denied for table lifespan_claims_v1");

    execute("grant delete on lifespan_claims_v1 to plain".into()).await.unwrap();
    assert!(claims.claim("report", now + HOUR).await.unwrap());
    let old = sqlx::query("select from lifespan_claims_v1 where task = 'old'");
    assert!(old.fetch_optional(&pool).await.unwrap().is_none());
}

#[tokio::test]
async fn runs_are_skipped_while_postgres_is_away() {
    let (url, mut server) = postgres().await;
    let options = PoolOptions::new().acquire_timeout(Duration::from_secs(1));
    let pool: PgPool = options.connect_lazy(&url).unwrap();

    skips_runs_while_the_store_is_away(&mut server, move || claims(&pool, "notes")).await;
}
