//! An HTTPS service that picks up a renewed certificate each hour, and on SIGHUP.
//!
//! ```text
//! openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out chain.pem
//! cargo run --example renewed_certificate
//! curl --insecure https://localhost:8443
//! ```

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Context;
use axum::Router;
use axum::routing::get;
use lifespan::axum::Server;
use lifespan::{Link, lifespan};
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio_rustls::rustls::server::{ClientHello, ResolvesServerCert};
use tokio_rustls::rustls::{self, ServerConfig, sign::CertifiedKey};

#[lifespan]
pub struct App {
    #[input]
    folder: PathBuf,

    #[resource(blocking, acquire = read_certificate(folder)?, reload_every = "1h")]
    certificate: Arc<CertifiedKey>,
}

/// Fails if the key is not the certificate's, as when only one of the two has been written yet.
fn read_certificate(folder: &Path) -> anyhow::Result<Arc<CertifiedKey>> {
    let chain = CertificateDer::pem_file_iter(folder.join("chain.pem")).and_then(Iterator::collect);
    let key = PrivateKeyDer::from_pem_file(folder.join("key.pem"));
    let (chain, key) =
        (chain.context("cannot read chain.pem")?, key.context("cannot read key.pem")?);
    let certified = CertifiedKey::from_der(chain, key, &provider());
    Ok(Arc::new(certified.context("key.pem does not fit chain.pem")?))
}

/// Gives each handshake the newest certificate. The link is set before the server listens.
#[derive(Debug, Default)]
struct Newest(OnceLock<Link<App>>);

impl ResolvesServerCert for Newest {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let certificate = self.0.get()?.field::<app::Certificate>().ok()?;
        Some(Arc::clone(&certificate))
    }
}

pub fn server(address: &'static str) -> Result<Server<App>, rustls::Error> {
    let newest = Arc::new(Newest::default());
    let tls = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(newest.clone());
    let server = Server::with(address, move |link| {
        newest.0.get_or_init(|| link);
        Router::<()>::new().route("/", get("hello"))
    });
    Ok(server.tls(tls))
}

#[allow(deprecated, reason = "ring builds much faster than aws-lc-rs")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

#[lifespan::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();
    Ok(App::builder(".".into()).serve(server("127.0.0.1:8443")?).await?)
}
