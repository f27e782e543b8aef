//! Each feature under actix-web.

use actix_web::web::{Bytes, post};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer};
use anyhow::Result;
use lifespan::actix::Server;

use super::work::{self, Feature, InFlight, MAX_CONNECTIONS, Plain, REFUSAL, scoped};
use crate::child::announce;
use crate::measure::cores;
use crate::servers::{ANY_PORT, listen};

pub(super) async fn with_lifespan(feature: Feature) -> Result<()> {
    let route = move || match feature {
        Feature::Provider => post().to(async |mut sizes: scoped::Sizes<'_>, body: Bytes| {
            sizes.push(body.len());
            ""
        }),
        Feature::SignIn | Feature::Reject => {
            post().to(async |user: scoped::User<'_>, _: Bytes| user.clone())
        }
        Feature::Event => post().to(async |_: scoped::Failing<'_>| ""),
        _ => post().to(async |_: Bytes| ""),
    };
    let app = move || App::new().route("/", route());
    if feature.is_per_request() {
        return Ok(work::scoped_builder()
            .serve(Server::new(ANY_PORT, app).on_listen(announce))
            .await?);
    }
    let server = Server::new(ANY_PORT, app).max_connections(MAX_CONNECTIONS);
    Ok(Plain::builder().serve(server.on_listen(announce)).await?)
}

pub(super) async fn by_hand(feature: Feature) -> Result<()> {
    let route = move || match feature {
        Feature::Provider => post().to(async |body: Bytes| {
            work::audit_by_hand(body.len()).await;
            ""
        }),
        Feature::SignIn | Feature::Reject => post().to(async |request: HttpRequest, _: Bytes| {
            match work::sign_in(request.headers().get("x-user")) {
                Some(user) => HttpResponse::Ok().content_type("text/plain").body(user),
                None => HttpResponse::Unauthorized().content_type("text/plain").body(REFUSAL),
            }
        }),
        Feature::Event => post().to(async || {
            work::fail_by_hand();
            HttpResponse::InternalServerError().content_type("text/plain").body("internal error")
        }),
        Feature::Metrics => post().to(async |_: Bytes| {
            let _counted = InFlight::new();
            ""
        }),
        _ => post().to(async |_: Bytes| ""),
    };
    let server = HttpServer::new(move || App::new().route("/", route()));
    let server = server.max_connections(MAX_CONNECTIONS / cores());
    Ok(server.listen(listen().await?.into_std()?)?.run().await?)
}
