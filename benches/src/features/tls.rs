//! The small service behind rustls.

use std::sync::Arc;

use anyhow::Result;
use axum_server::tls_rustls::RustlsConfig;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::servers::{Content, listen, plain_router, server};

#[tokio::main]
pub async fn serve(arguments: &[String]) -> Result<()> {
    let made = rcgen::generate_simple_self_signed(["localhost".into()])?;
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    #[expect(deprecated, reason = "ring builds quickly, and the provider is not what is compared")]
    let config = ServerConfig::builder_with_provider(crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.into()], key)?;

    if arguments[0] == "lifespan" {
        return Ok(Content::builder().serve(server().tls(config)).await?);
    }
    let listener = listen().await?;
    // Accepted sockets inherit this. Without it, each handshake stalls for 40 ms.
    socket2::SockRef::from(&listener).set_tcp_nodelay(true)?;
    let config = RustlsConfig::from_config(Arc::new(config));
    let server = axum_server::from_tcp_rustls(listener.into_std()?, config)?;
    Ok(server.serve(plain_router().into_make_service()).await?)
}
