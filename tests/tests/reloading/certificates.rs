//! The example `renewed_certificate`, with real handshakes.

use std::fs;
use std::net::SocketAddr;
use std::sync::Arc;

use lifespan::{BoxError, Link};
use lifespan_tests::client::{Http1, tcp};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use tokio::sync::oneshot;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use self::example::App;
use crate::load::Load;
use crate::served::{ANY_PORT, Served};

#[path = "../../../examples/renewed_certificate.rs"]
#[allow(dead_code, reason = "its `main` is not used here")]
mod example;

type Certificate = CertificateDer<'static>;

/// Issues certificates into a folder.
struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

impl Authority {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "authority");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        Self { issuer, folder: TempDir::new().unwrap() }
    }

    fn renew(&self) -> Certificate {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new(["localhost".into()]).unwrap();
        let certificate = params.signed_by(&key, &self.issuer).unwrap();
        self.write("chain.pem", &certificate.pem());
        self.write("key.pem", &key.serialize_pem());
        certificate.into()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    fn client(&self) -> TlsConnector {
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone()).unwrap();
        let builder = ClientConfig::builder_with_provider(example::provider());
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        let mut config = builder.with_root_certificates(roots).with_no_client_auth();
        // A resumed session is shown no certificate.
        config.resumption = Resumption::disabled();
        Arc::new(config).into()
    }

    async fn serve(&self) -> (Served, Link<App>) {
        // A second server is the way to the link of a service under `serve`.
        let (tell, link) = oneshot::channel();
        let admin = lifespan::axum::Server::with(
            tokio::net::UnixListener::bind(self.folder.path().join("admin")).unwrap(),
            |link| {
                tell.send(link).unwrap();
                axum::Router::<()>::new()
            },
        );
        let servers = (example::server(ANY_PORT).unwrap(), admin);
        (Served::start(App::builder(self.folder.path().into()), servers).await, link.await.unwrap())
    }
}

/// One request on a new connection. Gives the certificate that the server showed.
async fn visit(client: TlsConnector, address: SocketAddr) -> Result<Certificate, BoxError> {
    let stream = client.connect("localhost".try_into()?, tcp(address).await?).await?;
    let certificate = stream.get_ref().1.peer_certificates().unwrap()[0].clone();
    assert_eq!(Http1::over(stream).get("/").await?.body, "hello");
    Ok(certificate)
}

#[tokio::test(flavor = "multi_thread")]
async fn renewals_under_load_fail_no_handshake_and_a_wrong_key_is_refused() {
    const RENEWALS: usize = 10;
    let authority = Authority::new();
    let mut accepted = vec![authority.renew()];
    let (served, link) = authority.serve().await;
    let (client, address) = (authority.client(), served.address);
    let load = Load::start(2, move |_| visit(client.clone(), address));

    for _ in 0..RENEWALS {
        authority.renew();
        authority.write("key.pem", &KeyPair::generate().unwrap().serialize_pem());
        let error = link.reload().await.unwrap_err().to_string();
        assert!(error.contains("key.pem does not fit chain.pem"), "{error}");
        assert_eq!(visit(authority.client(), address).await.ok().as_ref(), accepted.last());

        accepted.push(authority.renew());
        assert!(link.reload().await.unwrap().fields().eq(["certificate"]));
        assert_eq!(visit(authority.client(), address).await.ok().as_ref(), accepted.last());
        load.progress().await;
    }

    let tally = load.stop().await;
    println!("{RENEWALS} renewals, {} handshakes", tally.answers.len());
    assert_eq!(tally.failures, [""; 0]);
    assert!(tally.answers.iter().all(|shown| accepted.contains(shown)));
    served.stop().await;
}

#[tokio::test]
async fn a_half_written_chain_is_refused() {
    let authority = Authority::new();
    let first = authority.renew();
    let (served, link) = authority.serve().await;
    for half in ["", "-----BEGIN CERTIFICATE-----\nMIIB"] {
        authority.write("chain.pem", half);
        let error = link.reload().await.unwrap_err().to_string();
        assert!(error.contains("chain.pem"), "{error}");
        assert_eq!(visit(authority.client(), served.address).await.unwrap(), first);
    }
    served.stop().await;
}
