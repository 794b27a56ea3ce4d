//! The clusters by which one listener reaches another, and the TLS at both ends.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Builder;
use super::json::{extension, slot_name};
use crate::mesh::UpstreamTls;
use crate::model::{CertState, ClientCert, Fault, Identity, Protocol};
use crate::runtime::identity::Leaf;
use crate::xds::builtin::{Alpns, CLIENT_ALPN_HTTP1, CLIENT_ALPN_HTTP2, CLIENT_ALPN_TCP};

/// Istio's name for the cluster with no endpoints.
pub(super) const BLACK_HOLE: &str = "BlackHoleCluster";

/// The clusters that a case needs beyond one plain cluster a slot.
#[derive(Default)]
pub(super) struct Links {
    names: HashMap<(usize, UpstreamTls, Option<Protocol>), String>,
    clusters: Vec<Value>,
}

impl Links {
    pub fn into_clusters(self, slots: usize) -> Vec<Value> {
        let plain = (0..slots).map(|slot| cluster(&slot_name(slot), slot, raw_socket()));
        plain.chain([json!({"name": BLACK_HOLE})]).chain(self.clusters).collect()
    }
}

/// What a sidecar offers in an mTLS handshake. `http` is the protocol if it reads the request.
pub(crate) fn mesh_alpn(http: Option<Protocol>) -> Alpns {
    match http {
        Some(Protocol::Http1) => CLIENT_ALPN_HTTP1,
        Some(Protocol::Http2 | Protocol::Grpc) => CLIENT_ALPN_HTTP2,
        _ => CLIENT_ALPN_TCP,
    }
}

fn raw_socket() -> Value {
    let message = "transport_sockets.raw_buffer.v3.RawBuffer";
    extension("envoy.transport_sockets.raw_buffer", message, json!({}))
}

fn tls_socket(message: &str, context: Value) -> Value {
    extension(
        "envoy.transport_sockets.tls",
        &format!("transport_sockets.tls.v3.{message}"),
        context,
    )
}

fn cluster(name: &str, slot: usize, socket: Value) -> Value {
    let address = json!({"envoy_internal_address": {"server_listener_name": slot_name(slot)}});
    json!({
        "name": name,
        "connect_timeout": "60s",
        "load_assignment": {
            "cluster_name": name,
            "endpoints": [{"lb_endpoints": [{"endpoint": {"address": address}}]}],
        },
        "transport_socket": extension(
            "envoy.transport_sockets.internal_upstream",
            "transport_sockets.internal_upstream.v3.InternalUpstreamTransport",
            json!({"transport_socket": socket}),
        ),
    })
}

/// Trusts `root`, and if there are `names`, only certificates whose URI is matched by one.
pub(super) fn validation(root: String, how: &str, names: &[String]) -> Value {
    let matchers: Vec<_> =
        names.iter().map(|name| json!({"san_type": "URI", "matcher": {how: name}})).collect();
    json!({"trusted_ca": {"inline_string": root}, "match_typed_subject_alt_names": matchers})
}

impl Builder<'_> {
    /// The cluster that dials `slot` in that way, speaking `http` or else passing bytes.
    pub(super) fn link(
        &mut self,
        slot: usize,
        dial: &UpstreamTls,
        http: Option<Protocol>,
    ) -> Result<String, Fault> {
        if (dial, http) == (&UpstreamTls::Plain, None) {
            return Ok(slot_name(slot));
        }
        let key = (slot, dial.clone(), http);
        if let Some(name) = self.links.names.get(&key) {
            return Ok(name.clone());
        }
        // Never reused, so that no connection outlives its case in a pool.
        let name = format!("{}-link-{}", self.case, self.links.clusters.len());
        let mut cluster = cluster(&name, slot, self.client_socket(dial, http)?);
        if let Some(protocol) = http {
            let version = match protocol {
                Protocol::Http2 | Protocol::Grpc => "http2_protocol_options",
                _ => "http_protocol_options",
            };
            const OPTIONS: &str = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
            cluster["typed_extension_protocol_options"] = json!({OPTIONS: {
                "@type": format!("type.googleapis.com/{OPTIONS}"),
                "common_http_protocol_options": {"max_requests_per_connection": 1},
                "explicit_http_config": {version: {}},
            }});
        }
        self.links.clusters.push(cluster);
        self.links.names.insert(key, name.clone());
        Ok(name)
    }

    fn client_socket(&self, dial: &UpstreamTls, http: Option<Protocol>) -> Result<Value, Fault> {
        let certificates = &self.keys.certificates;
        let (client_cert, sni, alpn, trust) = match dial {
            UpstreamTls::Plain => return Ok(raw_socket()),
            UpstreamTls::Mesh { client_cert, sni, accepts } => {
                let trust = validation(certificates.mesh_root(), "exact", accepts);
                (client_cert, Some(sni), mesh_alpn(http), trust)
            }
            UpstreamTls::Tls { client_cert, sni } => {
                let trust = validation(certificates.outside_root(), "exact", &[]);
                (client_cert, sni.as_ref(), &[][..], trust)
            }
        };
        let own = client_cert.as_ref().map(|it| certificates.leaf(it)).transpose()?;
        let own: Vec<_> = own.iter().map(|leaf| self.certificate(leaf)).collect();
        let context = json!({
            "sni": sni.map_or("", |sni| &**sni),
            "max_session_keys": 0,
            "common_tls_context": {
                // Under TLS 1.3 a refused client certificate would race with the first bytes.
                "tls_params": {"tls_maximum_protocol_version": "TLSv1_2"},
                "tls_certificates": own,
                "alpn_protocols": alpn,
                "validation_context": trust,
            },
        });
        Ok(tls_socket("UpstreamTlsContext", context))
    }

    /// A server that presents `identity`, or else the public certificate. With `clients`, it
    /// checks client certificates against that context, and says whether it insists on one.
    pub(super) fn server_socket(
        &self,
        identity: Option<&Identity>,
        alpn: Alpns,
        clients: Option<(Value, bool)>,
    ) -> Result<Value, Fault> {
        let certificates = &self.keys.certificates;
        let client_cert = identity.and_then(|identity| ClientCert::new(identity, CertState::Valid));
        let leaf = client_cert.map(|it| certificates.leaf(&it)).transpose()?;
        let own = self.certificate(leaf.as_deref().unwrap_or(certificates.public_server()));
        let mut context =
            json!({"common_tls_context": {"tls_certificates": [own], "alpn_protocols": alpn}});
        if let Some((validation, required)) = clients {
            context["common_tls_context"]["validation_context"] = validation;
            context["require_client_certificate"] = required.into();
        }
        Ok(tls_socket("DownstreamTlsContext", context))
    }

    fn certificate(&self, leaf: &Leaf) -> Value {
        json!({
            "certificate_chain": {"inline_string": leaf.pem},
            "private_key": {"inline_string": self.keys.certificates.key_pem()},
        })
    }
}
