//! A certificate and its key from PEM files, which a server picks up at each reload.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lifespan::{BoxError, Cx, Provider};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{Error, ServerConfig};

use crate::shared::newest::Newest;
use crate::shared::opaque_debug;

/// Provides an `Arc<CertifiedKey>` from a certificate chain and a private key.
///
/// A server gets its TLS settings before the state exists, so make this first: the server takes its
/// [`server_config`](Files::server_config), and the state takes it as an input. Each handshake then
/// uses the newest certificate.
///
/// ```no_run
/// use std::sync::Arc;
///
/// use lifespan_resources::{tls, watch};
/// use rustls::sign::CertifiedKey;
///
/// #[lifespan::lifespan]
/// struct App {
///     #[input]
///     files: tls::Files,
///     #[resource(with = files.clone(), reload_on = watch::files(files.paths())?)]
///     _certificate: Arc<CertifiedKey>,
/// }
///
/// # #[allow(deprecated)] #[tokio::main] async fn main() -> Result<(), lifespan::BoxError> {
/// let files = tls::files("tls.crt", "tls.key", rustls::crypto::ring::default_provider());
/// let server = lifespan::axum::Server::new("127.0.0.1:8443", axum::Router::new());
/// let server = server.tls(files.server_config()?);
/// App::builder(files).serve(server).await?;
/// # Ok(()) }
/// ```
pub fn files(
    chain: impl AsRef<Path>,
    key: impl AsRef<Path>,
    crypto: impl Into<Arc<CryptoProvider>>,
) -> Files {
    let (chain, key) = (chain.as_ref().into(), key.as_ref().into());
    Files { chain, key, crypto: crypto.into(), loaded: Newest::new() }
}

/// A certificate's files; see [`files`] for an example. Clones share what is loaded.
///
/// A key that does not match the certificate fails the start, or fails the reload and leaves the
/// old pair in use. For a `ServerConfig` of your own, as with client certificates, give a clone to
/// `with_cert_resolver`.
#[derive(Clone)]
#[must_use]
pub struct Files {
    chain: PathBuf,
    key: PathBuf,
    crypto: Arc<CryptoProvider>,
    loaded: Newest<CertifiedKey>,
}

opaque_debug!(Files);

impl Files {
    /// Settings for a server's `.tls(..)`, with rustls's defaults and no client certificates.
    ///
    /// # Errors
    ///
    /// If the crypto provider supports none of the default protocol versions.
    pub fn server_config(&self) -> Result<ServerConfig, Error> {
        let builder = ServerConfig::builder_with_provider(self.crypto.clone());
        let builder = builder.with_safe_default_protocol_versions()?.with_no_client_auth();
        Ok(builder.with_cert_resolver(Arc::new(self.clone())))
    }

    /// The paths of the chain and the key, to watch them.
    pub fn paths(&self) -> [&Path; 2] {
        [&self.chain, &self.key]
    }
}

impl Provider for Files {
    type Value = Arc<CertifiedKey>;

    async fn acquire(&self, cx: &Cx<'static>) -> Result<Arc<CertifiedKey>, BoxError> {
        let chain = read(&self.chain, "certificate", |pem| {
            let chain = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>()?;
            if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) }
        });
        let (chain, key) =
            (chain.await?, read(&self.key, "private key", PrivateKeyDer::from_pem_slice).await?);
        let pair = CertifiedKey::from_der(chain, key, &self.crypto).map_err(|error| {
            let (chain, key) = (self.chain.display(), self.key.display());
            match error {
                Error::InconsistentKeys(_) => format!("the key in {key} does not match {chain}"),
                error => format!("cannot use {chain} with {key}: {error}"),
            }
        })?;
        let pair = Arc::new(pair);
        let entry = self.loaded.add(pair.clone());
        cx.defer(async move { drop(entry) });
        Ok(pair)
    }
}

impl ResolvesServerCert for Files {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let pair = self.loaded.with(|pair| pair.cloned());
        if pair.is_none() {
            tracing::error!("no certificate is loaded: no field has these `tls::Files` as `with`");
        }
        pair
    }
}

async fn read<T>(
    path: &Path,
    what: &str,
    parse: impl FnOnce(&[u8]) -> Result<T, pem::Error>,
) -> Result<T, String> {
    let name = path.display();
    let pem = tokio::fs::read(path).await;
    let pem = pem.map_err(|error| format!("cannot read {name}: {error}"))?;
    // The parser's own errors can quote a line, which may be the whole key.
    parse(&pem).map_err(|_| format!("{name} does not hold a {what} in PEM form"))
}
