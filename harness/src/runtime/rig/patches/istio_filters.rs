//! Istio's `istio.alpn` filter, emulated with stock Envoy's `set_filter_state`.
//!
//! It tells the next sidecar in the handshake that HTTP follows. Without it a sniffed port takes
//! HTTP for TCP.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::proxy_config::{HTTP_OPTIONS, extension};

/// The namespace of a cluster's metadata that has its ALPN list for each downstream protocol.
const NAMESPACE: &str = "meshverdict";

/// What a sidecar offers on a connection that will carry HTTP.
pub(in crate::runtime::rig) fn istio_alpn(http2: bool) -> &'static str {
    if http2 { "istio-h2,istio,h2" } else { "istio-http/1.1,istio,http/1.1" }
}

/// Whether a cluster speaks HTTP/2 whatever the caller does.
pub(in crate::runtime::rig) fn speaks_http2(cluster: &Value) -> bool {
    http_options(cluster)["explicitHttpConfig"].get("http2ProtocolOptions").is_some()
}

fn http_options(cluster: &Value) -> &Value {
    &cluster["typedExtensionProtocolOptions"][HTTP_OPTIONS]
}

/// `lists` are all those that the listener's clusters have. Looking one up costs much of a request.
pub(super) fn emulate(filters: &mut [Value], lists: &BTreeSet<&str>) {
    for filter in filters.iter_mut().filter(|filter| filter["name"] == "istio.alpn") {
        let list = lists
            .first()
            .filter(|only| lists.len() == 1 && !only.is_empty())
            .map(ToString::to_string)
            .unwrap_or_else(|| {
                format!(
                    "%CEL(xds.cluster_metadata.filter_metadata['{NAMESPACE}'][request.protocol])%"
                )
            });
        let state = json!({
            "objectKey": "envoy.network.application_protocols",
            "formatString": {"textFormatSource": {"inlineString": list}, "omitEmptyValues": true},
            "skipIfEmpty": true,
        });
        let message = "filters.http.set_filter_state.v3.Config";
        *filter = extension("meshverdict.alpn", message, json!({"onRequestHeaders": [state]}));
    }
}

/// What a cluster offers for each downstream protocol. istiod turns the filter off for ordinary TLS.
pub(super) fn alpn_lists(cluster: &Value) -> [(&'static str, &'static str); 3] {
    let is_off = cluster["metadata"]["filterMetadata"]["istio"]["alpn_override"] == "false";
    let follows_caller = http_options(cluster).get("useDownstreamProtocolConfig").is_some();
    let list = |caller_speaks_http2: bool| match is_off {
        true => "",
        false => istio_alpn(speaks_http2(cluster) || follows_caller && caller_speaks_http2),
    };
    [("HTTP/1.0", list(false)), ("HTTP/1.1", list(false)), ("HTTP/2", list(true))]
}

/// The metadata in which the emulation finds them.
pub(super) fn alpn_metadata(cluster: &Value) -> Value {
    json!({"filterMetadata": {NAMESPACE: Value::from_iter(alpn_lists(cluster))}})
}
