//! Routers of mounted children.

use axum::Router;
use axum::routing::get;
use lifespan::{Handle, Link, lifespan, testing};
use lifespan_tests::Events;

#[lifespan]
struct Ledger {
    #[input]
    events: Events,
    #[input]
    name: &'static str,
    #[hook(on_startup = events.push(format!("+{name}")), on_shutdown = events.push(format!("-{name}")))]
    open: (),
    #[per_request(acquire = *name, release = events.push(format!("{entry} entry")))]
    entry: &'static str,
}

#[lifespan]
struct Region {
    #[input]
    events: Events,
    #[mount(with = Ledger::builder(events.clone(), "sales"))]
    sales: Ledger,
    #[mount(with = Ledger::builder(events.clone(), "refunds"))]
    refunds: Ledger,
}

#[lifespan]
struct Company {
    #[input]
    events: Events,
    #[input]
    has_books: bool,
    #[mount(with = Region::builder(events.clone()))]
    region: Region,
    #[mount(with = Ledger::builder(events.clone(), "books"), when = has_books)]
    books: Option<Ledger>,
    #[per_request(acquire = (), release = events.push("company visit"))]
    visit: (),
}

async fn name(name: ledger::Name<'_>, ledger: Handle<'_, Ledger>) -> &'static str {
    assert_eq!(*name, *ledger.name());
    *name
}

fn ledger_router() -> Router<Link<Ledger>> {
    Router::new().route("/", get(name)).route("/entry", get(async |it: ledger::Entry<'_>| *it))
}

fn router(link: Link<Company>) -> Router {
    let region = link.mount::<company::Region>();
    let books = ledger_router().with_state(link.mount::<company::Books>());
    Router::new()
        .nest("/v1/books", books.clone())
        .nest("/v2/books", books.clone())
        .nest("/latest/books", books)
        .nest("/sales", ledger_router().with_state(region.mount::<region::Sales>()))
        .nest("/refunds", ledger_router().with_state(region.mount::<region::Refunds>()))
        .route("/direct", get(name))
        .route("/maybe", get(async |name: Option<ledger::Name<'_>>| format!("{name:?}")))
        .route("/field", get(async |region: company::Region<'_>| *region.refunds().name()))
        .route("/both", get(async |_: company::Visit<'_>, _: ledger::Entry<'_>| ()))
        .with_state(link)
}

#[tokio::test]
async fn a_child_starts_once_however_many_prefixes_it_is_nested_under() {
    let events = Events::default();
    let builder = Company::builder(events.clone(), true);
    let test = testing::client_with(builder, router, async |client, _| {
        for path in ["/v1/books", "/v2/books", "/latest/books"] {
            client.get(path).await.assert_text("books");
        }
    });
    test.await.unwrap();
    assert_eq!(events.take(), ["+sales", "+refunds", "+books", "-books", "-refunds", "-sales"]);
}

#[tokio::test]
async fn a_childs_extractors_work_in_its_parents_router() {
    let builder = Company::builder(Events::default(), true);
    let test = testing::client_with(builder, router, async |client, app| {
        client.get("/direct").await.assert_text("books");
        client.get("/maybe").await.assert_text(r#"Some("books")"#);
        client.get("/field").await.assert_text("refunds");

        app.events().take();
        client.get("/both").await.assert_status_ok();
        assert_eq!(app.events().take(), ["company visit", "books entry"]);
    });
    test.await.unwrap();
}

#[tokio::test]
async fn grandchildren_of_one_type_are_told_apart_by_their_links() {
    let builder = Company::builder(Events::default(), true);
    let test = testing::client_with(builder, router, async |client, _| {
        for ledger in ["sales", "refunds"] {
            client.get(&format!("/{ledger}")).await.assert_text(ledger);
            client.get(&format!("/{ledger}/entry")).await.assert_text(ledger);
        }
    });
    test.await.unwrap();
}

#[tokio::test]
async fn a_child_that_is_switched_off_answers_503() {
    let builder = Company::builder(Events::default(), false);
    let test = testing::client_with(builder, router, async |client, _| {
        for path in ["/v1/books", "/v1/books/entry", "/direct"] {
            let response = client.get(path).await;
            response.assert_status_service_unavailable();
            response.assert_text("an optional resource is unavailable");
        }
        client.get("/maybe").await.assert_text("None");
        client.get("/sales").await.assert_text("sales");
    });
    test.await.unwrap();
}

#[tokio::test]
async fn a_childs_router_also_runs_alone() {
    let builder = Ledger::builder(Events::default(), "alone");
    let test = testing::client(builder, ledger_router(), async |client, _| {
        client.get("/entry").await.assert_text("alone");
    });
    test.await.unwrap();
}
