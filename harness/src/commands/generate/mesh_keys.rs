//! MeshConfig, written back under its own field names.

use serde_json::{Value, json};

use crate::input::objects::{ExtensionProvider, MeshConfig};

/// Every setting that can change a verdict. They outrank an included ConfigMap, as `--mesh` did.
pub(super) fn of(config: &MeshConfig) -> Vec<(&'static str, Value)> {
    vec![
        ("trustDomain", json!(config.trust_domain)),
        ("trustDomainAliases", json!(config.trust_domain_aliases)),
        ("caCertificates", json!([{"trustDomains": config.ca_trust_domains}])),
        ("rootNamespace", json!(config.root_namespace)),
        ("pathNormalization", json!({"normalization": config.normalization})),
        ("outboundTrafficPolicy", json!({"mode": config.outbound})),
        ("enableAutoMtls", json!(config.auto_mtls)),
        (
            "defaultConfig",
            json!({"gatewayTopology": {"numTrustedProxies": config.trusted_proxies}}),
        ),
        ("extensionProviders", config.providers.values().map(provider).collect()),
    ]
}

/// Without `includeAdditionalHeadersInCheck`, which may hold a credential and decides nothing here.
fn provider(provider: &ExtensionProvider) -> Value {
    let mut fields = vec![
        ("service", json!(provider.service)),
        ("port", json!(provider.port)),
        ("failOpen", json!(provider.fail_open)),
        ("statusOnError", json!(provider.status_on_error)),
    ];
    if let Some(http) = &provider.http {
        fields.extend([
            ("pathPrefix", json!(http.path_prefix)),
            ("includeRequestHeadersInCheck", json!(http.include_request_headers)),
            ("includeHeadersInCheck", json!(http.include_headers)),
            ("headersToUpstreamOnAllow", json!(http.to_upstream_on_allow)),
            ("headersToDownstreamOnDeny", json!(http.to_downstream_on_deny)),
            ("headersToDownstreamOnAllow", json!(http.to_downstream_on_allow)),
        ]);
    }
    fields.retain(|(_, value)| ![Value::Null, json!(""), json!([]), json!(false)].contains(value));
    let kind = if provider.http.is_some() { "envoyExtAuthzHttp" } else { "envoyExtAuthzGrpc" };
    json!({"name": provider.name, kind: Value::from_iter(fields)})
}
