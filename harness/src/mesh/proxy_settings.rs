//! A pod's annotations, laid over the mesh's `defaultConfig`.

use serde_json::Value;

use super::Workload;
use super::injection::value;
use crate::input::objects::{ClientCertDetails, Labels};
use crate::input::yaml;
use crate::model::Keyword;

/// Keeps a pod's annotations, and applies those that override its ProxyConfig.
pub(super) fn annotate(workload: &mut Workload, annotations: &Labels) {
    workload.annotations = annotations.clone();
    let config = value(annotations, "proxy.istio.io/config").and_then(yaml::to_json);
    let config = config.unwrap_or_default();
    let details = |message, name| ClientCertDetails::from_keyword(field(message, name)?.as_str()?);

    // `gatewayTopology` is replaced whole, and `proxyHeaders` field by field. See
    // `MergeProxyConfig` in istio/pkg/config/mesh/mesh.go.
    if let Some(topology) = field(&config, "gatewayTopology") {
        let count = field(topology, "numTrustedProxies").map(Value::to_string);
        let count = count.and_then(|count| count.trim_matches('"').parse().ok());
        workload.trusted_proxies = count.unwrap_or(0);
        workload.client_cert_header.at_gateway =
            details(topology, "forwardClientCertDetails").unwrap_or(ClientCertDetails::SanitizeSet);
    }
    let headers = field(&config, "proxyHeaders");
    if let Some(details) = headers.and_then(|headers| details(headers, "forwardedClientCert")) {
        workload.client_cert_header.at_sidecar = details;
    }
    let mode = value(annotations, "sidecar.istio.io/interceptionMode");
    if let Some(mode) = mode.or_else(|| field(&config, "interceptionMode")?.as_str()) {
        workload.interception.is_off = mode == "NONE";
    }
}

/// A field of a protobuf message, which may be spelt in camel or in snake case.
pub(super) fn field<'a>(message: &'a Value, name: &str) -> Option<&'a Value> {
    let letters = |name: &str| name.replace('_', "").to_ascii_lowercase();
    let found = message.as_object()?.iter().find(|(key, _)| letters(key) == letters(name));
    found.map(|(_, value)| value).filter(|value| !value.is_null())
}
