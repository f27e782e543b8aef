//! The methods that every HTTP server has. Those for limits are in `limit_setters.rs`.

/// The setters of a server that has a field `settings: HttpSettings`. `$example` is an expression
/// that makes such a server for the examples, where the state is called `App`.
macro_rules! shared_setters {
    ($example:literal) => {
        /// Answers the liveness and readiness probes at these paths, in place of `/livez` and
        /// `/readyz`. It switches probes on. A path that no request can have fails the start.
        ///
        /// ```
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.probes_at("/health/live", "/health/ready");
        /// # }
        /// ```
        pub fn probes_at(mut self, live: impl Into<String>, ready: impl Into<String>) -> Self {
            let paths = $crate::http::probes::ProbePaths { live: live.into(), ready: ready.into() };
            self.settings.probes = Some(paths);
            self
        }

        /// Serves over TLS, with a `ServerConfig` of rustls 0.23.
        ///
        /// `h2` and `http/1.1` are added after the ALPN protocols that `config` lists.
        /// [`Peer`](crate::Peer) has a client's certificates.
        ///
        /// ```
        /// # use tokio_rustls::rustls;
        /// use rustls::ServerConfig;
        /// use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
        /// # #[lifespan::lifespan] struct App {}
        ///
        /// # fn main() -> Result<(), lifespan::BoxError> {
        #[doc = concat!(" # let server = ", $example, ";")]
        /// # let made = rcgen::generate_simple_self_signed(["localhost".into()])?;
        /// # let (chain_pem, key_pem) = (made.cert.pem(), made.signing_key.serialize_pem());
        /// # #[allow(deprecated)] let provider = rustls::crypto::ring::default_provider().into();
        /// let chain = CertificateDer::pem_slice_iter(chain_pem.as_bytes());
        /// let key = PrivateKeyDer::from_pem_slice(key_pem.as_bytes())?;
        /// let config = ServerConfig::builder_with_provider(provider)
        ///     .with_safe_default_protocol_versions()?
        ///     .with_no_client_auth()
        ///     .with_single_cert(chain.collect::<Result<_, _>>()?, key)?;
        /// let server = server.tls(config);
        /// # Ok(()) }
        /// ```
        #[cfg(feature = "tls")]
        pub fn tls(
            mut self,
            config: impl Into<std::sync::Arc<tokio_rustls::rustls::ServerConfig>>,
        ) -> Self {
            self.settings.tls.config = Some(config.into());
            self
        }

        /// Calls `listening` with the bound TCP address, which is how to learn the port after
        /// asking for 0. Of several addresses it gets the first.
        ///
        /// ```
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.on_listen(|address| println!("http://{address}"));
        /// # }
        /// ```
        pub fn on_listen(
            mut self,
            listening: impl FnOnce(std::net::SocketAddr) + Send + 'static,
        ) -> Self {
            self.settings.on_listen = Some(Box::new(listening));
            self
        }
    };
    // For a framework's server, whose probes are off by default.
    ($example:literal, probes) => {
        /// Adds `/livez` and `/readyz`, in front of the service and its middleware.
        pub fn probes(mut self) -> Self {
            self.settings.probes.get_or_insert_default();
            self
        }

        $crate::http::setters::shared_setters!($example);
        $crate::http::limit_setters::limit_setters!($example);
    };
}
pub(crate) use shared_setters;
