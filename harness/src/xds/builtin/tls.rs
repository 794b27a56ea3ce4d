//! Transport sockets, with their secrets by SDS name.

use serde_json::{Value, json};

use super::{extension, field, without_defaults};

/// The workload's own certificate, and the mesh's root.
pub(super) const WORKLOAD_CERT: &str = "default";
pub(super) const MESH_ROOT: &str = "ROOTCA";
/// Placeholders for the secrets that a Gateway or a DestinationRule names, which are never read.
pub(super) const CREDENTIAL: &str = "kubernetes://credential";
pub(super) const CREDENTIAL_ROOT: &str = "kubernetes://credential-cacert";
pub(super) const PUBLIC_ROOTS: &str = "file-root:system";

/// The fields of a `CommonTlsContext`.
pub(super) struct TlsContext<'a> {
    pub certificate: Option<&'a str>,
    /// The root that a peer must chain to, and matchers of which one must match the peer's name.
    pub validation: Option<(&'a str, Vec<Value>)>,
    pub alpn: &'a [&'a str],
}

pub(super) fn exact_names(names: impl IntoIterator<Item = impl Into<Value>>) -> Vec<Value> {
    names.into_iter().map(|name| field("exact", name)).collect()
}

impl TlsContext<'_> {
    pub fn downstream(self, requires_client_cert: bool) -> Value {
        self.socket("DownstreamTlsContext", field("requireClientCertificate", requires_client_cert))
    }

    pub fn upstream(self, sni: &str) -> Value {
        self.socket("UpstreamTlsContext", without_defaults(field("sni", sni)))
    }

    fn socket(self, message: &str, mut context: Value) -> Value {
        let secret = |name: &str| json!({"name": name, "sdsConfig": {"ads": {}}});
        let validation = self.validation.map(|(root, names)| {
            json!({
                "defaultValidationContext": without_defaults(field("matchSubjectAltNames", names)),
                "validationContextSdsSecretConfig": secret(root),
            })
        });
        context["commonTlsContext"] = without_defaults(json!({
            "tlsCertificateSdsSecretConfigs": Vec::from_iter(self.certificate.map(secret)),
            "combinedValidationContext": validation,
            "alpnProtocols": self.alpn,
        }));
        let message = format!("transport_sockets.tls.v3.{message}");
        extension("envoy.transport_sockets.tls", &message, context)
    }
}
