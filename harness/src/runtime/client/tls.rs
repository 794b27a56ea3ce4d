//! A client's side of one TLS handshake.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};

use super::Stream;
use crate::model::{ClientCert, Fault, FaultKind};
use crate::runtime::identity::Certificates;

/// What a client offers in one handshake.
#[derive(Clone)]
pub(crate) struct TlsLayer {
    connector: TlsConnector,
    name: ServerName<'static>,
}

impl TlsLayer {
    pub fn new(
        certificates: &Certificates,
        client_cert: Option<&ClientCert>,
        sni: &str,
        alpn: &[&str],
    ) -> Result<Self, Fault> {
        let broken = |error| Fault::new(FaultKind::Io, format!("cannot set up TLS: {error}"));
        let builder = ClientConfig::builder_with_provider(Arc::new(provider()))
            .with_safe_default_protocol_versions()
            .map_err(broken)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(AnyServer));
        let mut config = match client_cert {
            None => builder.with_no_client_auth(),
            Some(client_cert) => {
                let chain = vec![certificates.leaf(client_cert)?.der.clone().into()];
                let key = PrivatePkcs8KeyDer::from(certificates.key_der());
                builder.with_client_auth_cert(chain, key.into()).map_err(broken)?
            }
        };
        config.alpn_protocols = alpn.iter().map(|name| name.as_bytes().to_vec()).collect();
        // A resumed session would carry an identity that this handshake never proved.
        config.resumption = Resumption::disabled();
        let name = match sni {
            // An address is how rustls is told to send no SNI.
            "" => ServerName::from(std::net::IpAddr::from(Ipv4Addr::LOCALHOST)),
            _ => ServerName::try_from(sni.to_owned()).map_err(|_| {
                Fault::new(FaultKind::Io, format!("`{sni}` cannot be sent as an SNI"))
            })?,
        };
        Ok(Self { connector: Arc::new(config).into(), name })
    }

    pub(super) async fn wrap(&self, stream: Box<dyn Stream>) -> io::Result<Box<dyn Stream>> {
        Ok(Box::new(self.connector.connect(self.name.clone(), stream).await?))
    }
}

/// Offers the key exchanges that Envoy has, so that no handshake needs a second try.
#[expect(deprecated, reason = "throwaway keys on loopback need no post-quantum exchange")]
fn provider() -> CryptoProvider {
    let kx_groups = vec![ring::kx_group::X25519, ring::kx_group::SECP256R1];
    CryptoProvider { kx_groups, ..ring::default_provider() }
}

/// The server is our own Envoy on loopback. Where checking it is part of a verdict, as in secure
/// naming, the caller is an Envoy listener too and does the checking.
#[derive(Debug)]
struct AnyServer;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ECDSA_NISTP256_SHA256]
    }
}
