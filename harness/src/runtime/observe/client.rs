//! What the calling side of each probe does: its TLS layers and its request.

use std::collections::HashMap;

use crate::mesh::{Mesh, Route, Routes, UpstreamTls};
use crate::model::{Fault, HttpRequest, Probe, Protocol, Text};
use crate::runtime::client::TlsLayer;
use crate::runtime::identity::Keys;
use crate::runtime::rig::mesh_alpn;

/// The callers of one case.
pub(super) struct Clients<'a> {
    mesh: &'a Mesh,
    /// By route; outermost first.
    pub layers: Vec<Vec<TlsLayer>>,
    /// Signed once, by name.
    tokens: HashMap<Text, String>,
}

impl<'a> Clients<'a> {
    pub fn new(
        mesh: &'a Mesh,
        routes: &Routes,
        probes: &[&Probe],
        keys: &Keys,
    ) -> Result<Self, Fault> {
        let layers = routes.distinct.iter().map(|route| layers(route, keys));
        let mut tokens = HashMap::new();
        for token in probes.iter().filter_map(|probe| probe.token.as_ref()) {
            if !tokens.contains_key(&token.name) {
                tokens.insert(token.name.clone(), keys.tokens.sign(token)?);
            }
        }
        Ok(Self { mesh, layers: layers.collect::<Result<_, _>>()?, tokens })
    }

    pub fn message(&self, probe: &Probe, route: &Route) -> HttpRequest {
        let text = probe.token.as_ref().and_then(|token| self.tokens.get(&token.name));
        self.mesh.message(probe, route, text.map(String::as_str))
    }
}

pub(super) fn layers(route: &Route, keys: &Keys) -> Result<Vec<TlsLayer>, Fault> {
    let certificates = &keys.certificates;
    let mut layers = Vec::new();
    if let Some(sidecar) = route.sidecar.as_ref().filter(|sidecar| sidecar.sidecar_skipped)
        && let Some(UpstreamTls::Mesh { client_cert, sni, .. }) =
            sidecar.known.as_ref().map(|it| &it.dial)
    {
        let alpn = mesh_alpn(sidecar.reads_http.then_some(route.protocol));
        layers.push(TlsLayer::new(certificates, client_cert.as_ref(), sni, alpn)?);
    }
    if let Some(tls) = &route.app_tls {
        let alpn: &[&str] = match route.protocol {
            Protocol::Http1 => &["http/1.1"],
            Protocol::Http2 | Protocol::Grpc => &["h2"],
            Protocol::Tcp | Protocol::Tls => &[],
        };
        layers.push(TlsLayer::new(certificates, tls.client_cert.as_ref(), &tls.sni, alpn)?);
    }
    Ok(layers)
}
