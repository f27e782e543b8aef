use axum::{Router, http::StatusCode, routing::get};
use lifespan::{Link, Task, axum::Server, lifespan};
use lifespan_resources::sqlx::sqlite;
use sqlx::{Executor, SqlitePool};

#[derive(serde::Deserialize, PartialEq)]
struct Settings {
    database: String,
    keep: u32,
}

#[lifespan]
struct App {
    // The argument of `App::builder`.
    #[input]
    path: std::path::PathBuf,

    // Read at the start, and again at each reload.
    #[resource(acquire = serde_json::from_slice(&tokio::fs::read(path).await?)?, reload)]
    settings: Settings,

    // `sqlite` opens, checks and closes the pool. A reload that changes the URL makes a new one.
    #[resource(with = sqlite(&settings.database), on_change = rebuild)]
    db: SqlitePool,

    // Runs again for each new pool, before any request can use it.
    #[resource(acquire = _ = db.execute(SCHEMA).await?, on_change = rebuild)]
    schema: (),

    // The job. Each run sees the newest pool and settings.
    #[task(run = prune(db, settings.keep).await?, every = "10s")]
    pruner: Task,
}

const SCHEMA: &str = "create table if not exists notes (id integer primary key, text text)";

async fn prune(db: &SqlitePool, keep: u32) -> sqlx::Result<()> {
    let sql = "delete from notes where id <= (select max(id) from notes) - ?";
    sqlx::query(sql).bind(keep).execute(db).await.map(drop)
}

async fn add(db: app::Db<'_>, text: String) -> StatusCode {
    let added = sqlx::query("insert into notes (text) values (?)").bind(text).execute(&*db).await;
    if added.is_ok() { StatusCode::CREATED } else { StatusCode::INTERNAL_SERVER_ERROR }
}

async fn list(db: app::Db<'_>) -> Result<axum::Json<Vec<String>>, StatusCode> {
    let notes = sqlx::query_scalar("select text from notes order by id").fetch_all(&*db).await;
    notes.map(axum::Json).or(Err(StatusCode::INTERNAL_SERVER_ERROR))
}

fn router() -> Router<Link<App>> {
    Router::new().route("/notes", get(list).post(add))
}

#[lifespan::main]
async fn main() -> Result<(), lifespan::Error> {
    tracing_subscriber::fmt().init();
    std::fs::write("notes.pid", std::process::id().to_string()).expect("cannot write notes.pid");
    let server = Server::new("127.0.0.1:3000", router()).probes();
    App::builder("settings.json".into()).serve(server).await
}

#[tokio::test]
async fn notes_are_pruned_and_follow_a_reload() -> Result<(), lifespan::Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("settings.json");
    let use_database = |name: &str| {
        let url = format!("sqlite:{}?mode=rwc", folder.path().join(name).display());
        std::fs::write(&path, format!(r#"{{"database": "{url}", "keep": 2}}"#)).unwrap();
    };
    use_database("first.db");

    let builder = App::builder(path.clone()).without_tasks();
    lifespan::testing::client(builder, router(), async |client, app| {
        for text in ["one", "two", "three"] {
            client.post("/notes").text(text).await.assert_status(StatusCode::CREATED);
        }
        prune(app.db(), app.settings().keep).await.unwrap();
        client.get("/notes").await.assert_text(r#"["two","three"]"#);

        use_database("second.db");
        lifespan::Handle::link(&app).reload().await.unwrap();
        client.get("/notes").await.assert_text("[]");
    })
    .await
}
