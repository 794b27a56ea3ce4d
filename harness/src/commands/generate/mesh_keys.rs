//! MeshConfig, written back under its own field names.

use std::path::Path;

use serde_json::{Value, json};

use crate::input::objects::{ExtensionProvider, MeshConfig};
use crate::mesh::Mesh;
use crate::model::source::Diagnostic;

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
        ("defaultServiceExportTo", json!(config.service_export_to)),
        ("defaultDestinationRuleExportTo", json!(config.rule_export_to)),
        ("defaultVirtualServiceExportTo", json!(config.route_export_to)),
        (
            "defaultConfig",
            json!({
                "gatewayTopology": {
                    "numTrustedProxies": config.trusted_proxies,
                    "forwardClientCertDetails": config.client_cert_header.at_gateway,
                },
                "proxyHeaders": {"forwardedClientCert": config.client_cert_header.at_sidecar},
                "interceptionMode": if config.interception_is_off { "NONE" } else { "REDIRECT" },
            }),
        ),
        ("extensionProviders", config.providers.values().map(provider).collect()),
    ]
}

/// Fails if the `--mesh` file has a setting that can change a verdict and that [`of`] would drop.
pub(super) fn check_complete(mesh: &Mesh, file: &Path) -> Result<(), Diagnostic> {
    let mut unsupported = mesh.unsupported.all().iter();
    match unsupported.find(|found| Path::new(&*found.span.file.name) == file) {
        None => Ok(()),
        Some(found) => Err(Diagnostic::at(
            &found.span,
            "this setting can change a verdict, and is not modelled",
        )
        .help(format!("to write the case without it, pass `--ignore {}`", found.name))),
    }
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
