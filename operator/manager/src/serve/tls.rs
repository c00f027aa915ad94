//! HTTPS with a certificate made at start-up.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_RSA_SHA256};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ALL_VERSIONS, ServerConfig, SupportedCipherSuite, SupportedProtocolVersion, version};
use tokio_rustls::server::TlsStream;

use crate::flags::{Listeners, TlsVersion};

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
const ONLY_TLS13: &[&SupportedProtocolVersion] = &[&version::TLS13];

pub struct Listener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
    /// They run side by side, so that a silent client holds up no other.
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener {
    pub fn new(tcp: TcpListener, options: &Listeners) -> Result<Self> {
        let mut provider = aws_lc_rs::default_provider();
        let versions = match options.tls_min_version {
            TlsVersion::V12 => {
                restrict(&mut provider.cipher_suites, &options.tls_cipher_suites)?;
                ALL_VERSIONS
            }
            TlsVersion::V13 => ONLY_TLS13,
        };
        // A TLS 1.2 suite works with one kind of key.
        let suits = |suite: &SupportedCipherSuite| suite.tls13().is_none() && name(suite).contains("_ECDSA_");
        let algorithm =
            if provider.cipher_suites.iter().any(suits) { &PKCS_ECDSA_P256_SHA256 } else { &PKCS_RSA_SHA256 };
        let key = KeyPair::generate_for(algorithm)?;
        let certificate = CertificateParams::new(["localhost".to_owned()])?.self_signed(&key)?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(versions)?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key.into())?;
        Ok(Self { tcp, acceptor: Arc::new(config).into(), handshakes: JoinSet::new() })
    }
}

/// Keeps the TLS 1.2 suites that are named, if any are. As in Go, those of TLS 1.3 cannot be chosen.
fn restrict(suites: &mut Vec<SupportedCipherSuite>, named: &[String]) -> Result<()> {
    if named.iter().all(String::is_empty) {
        return Ok(());
    }
    let supported: Vec<_> = suites.iter().filter(|suite| suite.tls13().is_none()).map(name).collect();
    let (known, unknown): (Vec<_>, Vec<_>) = named.iter().partition(|suite| supported.contains(suite));
    ensure!(!known.is_empty(), "--tls-cipher-suites names no supported suite; choose from {}", supported.join(", "));
    if !unknown.is_empty() {
        tracing::warn!("--tls-cipher-suites: {unknown:?} are not supported for TLS 1.2, and will not be offered");
    }
    suites.retain(|suite| suite.tls13().is_some() || known.contains(&&name(suite)));
    Ok(())
}

fn name(suite: &SupportedCipherSuite) -> String {
    format!("{:?}", suite.suite())
}

impl axum::serve::Listener for Listener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            tokio::select! {
                (stream, peer) = axum::serve::Listener::accept(&mut self.tcp) => {
                    let handshake = timeout(HANDSHAKE_DEADLINE, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(finished) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = finished {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        self.tcp.local_addr()
    }
}
