//! Connections between proxies end promptly and in one way, so that each leaves its line in the log.

use serde_json::{Value, json};

use crate::model::proxy_config::HTTP_OPTIONS;

/// A hop logs a refusal or a TCP denial only when its connection closes.
pub(in crate::runtime::rig) fn close_after_one_request(cluster: &mut Value) {
    let options = &mut cluster["typedExtensionProtocolOptions"][HTTP_OPTIONS];
    if options.is_null() {
        let message = format!("type.googleapis.com/{HTTP_OPTIONS}");
        *options = json!({"@type": message, "explicitHttpConfig": {"httpProtocolOptions": {}}});
    }
    options["commonHttpProtocolOptions"]["maxRequestsPerConnection"] = 1.into();
}

/// Envoy otherwise holds a connection open for a second after saying that it closes.
pub(in crate::runtime::rig) fn close_at_once(manager: &mut Value) {
    manager["delayedCloseTimeout"] = "0s".into();
}

/// Under TLS 1.3 a refused client certificate would race with the first bytes. A resumed session
/// would skip the check of the certificate.
pub(super) fn use_tls_1_2(socket: &mut Value) {
    let Some(context) = socket.get_mut("typedConfig") else { return };
    if let Some(common) = context.get_mut("commonTlsContext") {
        common["tlsParams"] = json!({"tlsMaximumProtocolVersion": "TLSv1_2"});
        context["maxSessionKeys"] = 0.into();
    }
}
