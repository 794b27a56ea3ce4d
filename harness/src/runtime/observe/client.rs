//! What the calling side of each probe does: its TLS layers and its request.

use std::collections::HashMap;

use crate::model::{Fault, HttpRequest, Probe, Protocol, Text};
use crate::runtime::client::TlsLayer;
use crate::runtime::identity::Keys;
use crate::runtime::rig::{ConnectionEntry, SidecarTls};

/// Signs each of a case's tokens once.
#[derive(Default)]
pub(crate) struct SignedTokens(pub HashMap<Text, String>);

impl SignedTokens {
    pub fn new<'p>(probes: impl Iterator<Item = &'p Probe>, keys: &Keys) -> Result<Self, Fault> {
        let mut signed = HashMap::new();
        for token in probes.filter_map(|probe| probe.token.as_ref()) {
            if !signed.contains_key(&token.name) {
                signed.insert(token.name.clone(), keys.tokens.sign(token)?);
            }
        }
        Ok(Self(signed))
    }

    /// The request that the client sends for a probe that comes in through `entry`.
    pub fn request(&self, probe: &Probe, entry: &ConnectionEntry) -> HttpRequest {
        let text = probe.token.as_ref().and_then(|token| self.0.get(&token.name));
        let mut request = HttpRequest::of(probe, text.map(String::as_str));
        // The only header that a sidecar would add to an ordinary request and the server would not
        // add itself.
        if entry.skipped_sidecar.as_ref().is_some_and(|sidecar| sidecar.reads_http) {
            request.add_if_absent("x-forwarded-proto", "http");
        }
        request
    }
}

/// The handshakes that the client does itself, outermost first.
pub(super) fn tls_layers(entry: &ConnectionEntry, keys: &Keys) -> Result<Vec<TlsLayer>, Fault> {
    let certificates = &keys.certificates;
    let mut layers = Vec::new();
    if let Some(SidecarTls { sni, alpn, client_cert }) = entry.sidecar_tls() {
        let alpn: Vec<_> = alpn.iter().map(String::as_str).collect();
        layers.push(TlsLayer::new(certificates, client_cert.as_ref(), sni, &alpn)?);
    }
    if let Some(tls) = &entry.application_tls {
        let alpn: &[&str] = match entry.protocol {
            Protocol::Http1 => &["http/1.1"],
            Protocol::Http2 | Protocol::Grpc => &["h2"],
            Protocol::Tcp | Protocol::Tls => &[],
        };
        layers.push(TlsLayer::new(certificates, tls.client_cert.as_ref(), &tls.sni, alpn)?);
    }
    Ok(layers)
}
