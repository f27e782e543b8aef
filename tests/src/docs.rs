//! Makes every Rust snippet of the README and the manual a doctest. The tutorial and the page of
//! compile errors have tests of their own.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    actix: "docs/actix.md",
    handles: "docs/handles.md",
    reference: "docs/reference.md",
    per_request: "docs/per-request.md",
    reloading: "docs/reloading.md",
    tasks: "docs/tasks.md",
    testing: "docs/testing.md",
    axum: "docs/axum.md",
    tonic: "docs/tonic.md",
    own_provider: "docs/own-provider.md",
    own_server: "docs/own-server.md",
    deploying: "docs/deploying.md",
    migrating: "docs/migrating.md",
    order_of_events: "docs/order-of-events.md",
    operations: "docs/operations.md",
}
