use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use lifespan::{Handle, lifespan};
use lifespan_resources::{tls, watch};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, RootCertStore};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::sync::oneshot;

use crate::support::*;

#[lifespan]
struct App {
    #[input]
    files: tls::Files,
    #[input]
    veto: std::path::PathBuf,
    #[input]
    links: std::sync::mpsc::Sender<lifespan::Link<App>>,
    #[resource(with = files.clone(), reload_on = watch::files(files.paths())?)]
    certificate: Arc<CertifiedKey>,
    #[resource(acquire = { let _ = certificate; (!veto.exists()).then_some(()).ok_or("vetoed")? }, on_change = rebuild)]
    later: (),
    #[task(run = { links.send(Handle::link(&app)).unwrap(); }, every = "1h")]
    share: lifespan::Task,
}

#[allow(deprecated, reason = "aws-lc-rs is slow to build")]
fn crypto() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

fn files(folder: &Path) -> tls::Files {
    tls::files(folder.join("crt"), folder.join("key"), crypto())
}

/// Writes these parts of a new pair.
fn issue(folder: &Path, parts: &[&str]) -> CertificateDer<'static> {
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    for (name, pem) in [("crt", made.cert.pem()), ("key", made.signing_key.serialize_pem())] {
        if parts.contains(&name) {
            fs::write(folder.join(name), pem).unwrap();
        }
    }
    made.cert.der().clone()
}

async fn serves(address: SocketAddr, certificate: &CertificateDer<'static>) -> bool {
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    let config =
        ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions();
    let config = config.unwrap().with_root_certificates(roots).with_no_client_auth();
    let socket = TcpStream::connect(address).await.unwrap();
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
    connector.connect("localhost".try_into().unwrap(), socket).await.is_ok()
}

#[tokio::test]
async fn a_server_follows_the_files_and_keeps_its_certificate_when_a_reload_fails() {
    let folder = TempDir::new().unwrap();
    let (folder, veto) = (folder.path(), folder.path().join("veto"));
    let first = issue(folder, &["crt", "key"]);
    let ((listening, address), (stop, stopped)) = (oneshot::channel(), oneshot::channel::<()>());
    let (files, (links, link)) = (files(folder), std::sync::mpsc::channel());
    let server = lifespan::axum::Server::new("127.0.0.1:0", axum::Router::new())
        .tls(files.server_config().unwrap())
        .on_listen(|address| listening.send(address).unwrap());
    let builder = App::builder(files, veto.clone(), links).stop_on(stopped);
    let served = tokio::spawn(builder.serve(server));
    let address = address.await.unwrap();
    let link = tokio::task::spawn_blocking(move || link.recv()).await.unwrap().unwrap();
    assert!(serves(address, &first).await);

    let second = issue(folder, &["crt", "key"]);
    eventually(true, async || serves(address, &second).await).await;
    assert!(!serves(address, &first).await);

    issue(folder, &["crt"]);
    assert_has(&link.reload().await.unwrap_err().to_string(), "does not match");
    assert!(serves(address, &second).await);

    fs::write(veto, "").unwrap();
    issue(folder, &["crt", "key"]);
    assert_has(&link.reload().await.unwrap_err().to_string(), "vetoed");
    eventually(true, async || serves(address, &second).await).await;

    stop.send(()).unwrap();
    served.await.unwrap().unwrap();
}

#[tokio::test]
async fn bad_files_fail_the_start_and_are_named() {
    let folder = TempDir::new().unwrap();
    let files = files(folder.path());
    let report = async || {
        let files = files.clone();
        failure(move || files.clone()).await
    };

    assert_has(&report().await, "crt: No such file");
    fs::write(folder.path().join("crt"), "").unwrap();
    assert_has(&report().await, "crt does not hold a certificate");
    issue(folder.path(), &["crt"]);
    fs::write(folder.path().join("key"), "-----BEGIN PRIVATE KEY----- s3cret").unwrap();
    assert_has(&report().await, "key does not hold a private key");
    issue(folder.path(), &["key"]);
    assert_has(&report().await, "key does not match");
}
