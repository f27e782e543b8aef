//! What aide and utoipa make of our extractors.

use aide::axum::ApiRouter;
use aide::axum::routing::get;
use axum::extract::Path;
use axum_extra::extract::SignedCookieJar;
use lifespan::{Extract, Handle, Link, Reject, Stop, lifespan};
use serde_json::{Value, json};

#[lifespan]
struct App {
    #[input]
    title: String,
    #[per_request(acquire = 1)]
    tx: u8,
}

#[derive(serde::Deserialize, schemars::JsonSchema, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
struct NoteId {
    id: u32,
}

#[derive(Extract)]
struct Lookup<'a> {
    title: app::Title<'a>,
    note: Path<NoteId>,
}

/// It still compiles, although aide does not know its field.
#[derive(Extract)]
struct _Undescribed {
    _jar: SignedCookieJar,
}

#[utoipa::path(get, path = "/notes/{id}", params(NoteId))]
async fn find(lookup: Lookup<'_>) -> String {
    format!("{} {}", *lookup.title, lookup.note.id)
}

#[utoipa::path(get, path = "/titles/{id}")]
async fn title(title: app::Title<'_>, Path(id): Path<u32>) -> String {
    format!("{} {id}", *title)
}

fn parameter(api: impl serde::Serialize, path: &str) -> Value {
    let parameter = &json!(api)["paths"][path]["get"]["parameters"][0];
    json!([parameter["name"], parameter["in"]])
}

#[test]
fn aide_takes_handles_and_describes_a_derived_extractor() {
    async fn all(_: Handle<'_, App>, _: Option<app::Tx<'_>>, _: Stop) -> Result<(), Reject> {
        Ok(())
    }

    let mut api = aide::openapi::OpenApi::default();
    let router = ApiRouter::<Link<App>>::new().api_route("/notes/{id}", get(find));
    let _ = router.api_route("/", get(all)).finish_api(&mut api);
    assert_eq!(parameter(api, "/notes/{id}"), json!(["id", "path"]));
}

#[test]
fn utoipa_sees_a_path_that_is_an_argument_or_is_listed() {
    #[derive(utoipa::OpenApi)]
    #[openapi(paths(find, title))]
    struct Api;

    let _ = axum::Router::<Link<App>>::new().route("/titles/{id}", axum::routing::get(title));
    for path in ["/notes/{id}", "/titles/{id}"] {
        assert_eq!(parameter(<Api as utoipa::OpenApi>::openapi(), path), json!(["id", "path"]));
    }
}
