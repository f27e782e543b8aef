//! The SQL of claims, for each database. The table is a stored format: a change to it needs a new
//! name, and must still honour the claims in `lifespan_claims_v1`.

use sqlx::Database;
use sqlx::error::DatabaseError;

pub(super) trait Dialect: Database {
    const CREATE: &str;
    /// Gives the database's clock, in milliseconds since the epoch.
    const CLOCK: &str;
    /// Takes the instant, the service, the task, and the first and last readings of the clock at
    /// which it may insert them.
    const INSERT: &str;
    /// Takes an age, and deletes older claims. Its limit keeps it short after a long pause.
    const FORGET: &str;

    fn changed_a_row(result: &Self::QueryResult) -> bool;
    fn lacks_the_table(error: &dyn DatabaseError) -> bool;
}

/// What PostgreSQL and SQLite share.
#[cfg(any(feature = "postgres", feature = "sqlite"))]
macro_rules! statements {
    (clock = $clock:literal) => {
        const CREATE: &str = "create table if not exists lifespan_claims_v1 (
            instant bigint, service text, task text, primary key (instant, service, task))";
        const CLOCK: &str = concat!("select ", $clock);
        const INSERT: &str = concat!(
            "insert into lifespan_claims_v1 (instant, service, task) select $1, $2, $3 where ",
            $clock,
            " between $4 and $5 on conflict do nothing"
        );
        const FORGET: &str = concat!(
            "delete from lifespan_claims_v1 where instant <= (select max(instant) from (
                select instant from lifespan_claims_v1 where instant < ",
            $clock,
            " - $1 order by instant limit 1000) as oldest)"
        );
    };
}

#[cfg(feature = "postgres")]
impl Dialect for sqlx::Postgres {
    statements!(clock = "(extract(epoch from now()) * 1000)::bigint");

    fn changed_a_row(result: &Self::QueryResult) -> bool {
        result.rows_affected() > 0
    }

    fn lacks_the_table(error: &dyn DatabaseError) -> bool {
        error.code().as_deref() == Some("42P01")
    }
}

#[cfg(feature = "sqlite")]
impl Dialect for sqlx::Sqlite {
    statements!(clock = "strftime('%s', 'now') * 1000");

    fn changed_a_row(result: &Self::QueryResult) -> bool {
        result.rows_affected() > 0
    }

    fn lacks_the_table(error: &dyn DatabaseError) -> bool {
        error.message().starts_with("no such table")
    }
}

#[cfg(feature = "mysql")]
impl Dialect for sqlx::MySql {
    // A `varchar` would ignore case, accents and trailing spaces.
    const CREATE: &str = "create table if not exists lifespan_claims_v1 (
        instant bigint, service varbinary(255), task varbinary(255),
        primary key (instant, service, task))";
    const CLOCK: &str = "select cast(unix_timestamp() * 1000 as signed)";
    // A claim that is taken gives an error here. `insert ignore` would hide other errors too.
    const INSERT: &str = "insert into lifespan_claims_v1 (instant, service, task)
        select ?, ?, ? from dual where unix_timestamp() * 1000 between ? and ?";
    const FORGET: &str = "delete from lifespan_claims_v1
        where instant < unix_timestamp() * 1000 - ? order by instant limit 1000";

    fn changed_a_row(result: &Self::QueryResult) -> bool {
        result.rows_affected() > 0
    }

    fn lacks_the_table(error: &dyn DatabaseError) -> bool {
        error.code().as_deref() == Some("42S02")
    }
}
