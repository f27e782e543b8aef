//! A certificate authority for one test.

use std::io;
use std::sync::Arc;

use lifespan_tests::client::Stream;
use lifespan_tests::soon;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::client::WantsClientCert;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{
    ClientConfig, ConfigBuilder, RootCertStore, ServerConfig, WantsVerifier,
};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, "authority");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn server(&self) -> ServerConfig {
        let (chain, key) = self.issue();
        server_builder().with_no_client_auth().with_single_cert(chain, key).unwrap()
    }

    pub fn server_that_verifies_clients(&self) -> ServerConfig {
        let (chain, key) = self.issue();
        let verifier =
            WebPkiClientVerifier::builder_with_provider(self.roots(), provider()).build().unwrap();
        let builder = server_builder().with_client_cert_verifier(verifier);
        builder.with_single_cert(chain, key).unwrap()
    }

    pub fn client(&self, protocols: &[&str]) -> ClientConfig {
        let builder = self.client_builder();
        let mut config = builder.with_no_client_auth();
        config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
        config
    }

    pub fn client_with_certificate(&self) -> (ClientConfig, CertificateDer<'static>) {
        let (chain, key) = self.issue();
        let builder = self.client_builder();
        (builder.with_client_auth_cert(chain.clone(), key).unwrap(), chain[0].clone())
    }

    fn issue(&self) -> (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>) {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new(["localhost".into()]).unwrap();
        let certificate = params.signed_by(&key, &self.0).unwrap();
        (vec![certificate.into()], key.serialize_der().try_into().unwrap())
    }

    fn client_builder(&self) -> ConfigBuilder<ClientConfig, WantsClientCert> {
        let builder = ClientConfig::builder_with_provider(provider());
        builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(self.roots())
    }

    fn roots(&self) -> Arc<RootCertStore> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        Arc::new(roots)
    }
}

#[allow(deprecated, reason = "ring builds much faster than aws-lc-rs")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn server_builder() -> ConfigBuilder<ServerConfig, WantsVerifier> {
    ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().unwrap()
}

pub async fn handshake<S: Stream>(config: ClientConfig, stream: S) -> io::Result<TlsStream<S>> {
    let connector = TlsConnector::from(Arc::new(config));
    soon("a handshake", connector.connect("localhost".try_into().unwrap(), stream)).await
}
