//! The Secrets and ConfigMaps that Gateway API gateways name. istiod serves no listener without them.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{GATEWAY_API, is_a, make, text};
use crate::model::proxy_config::items;
use crate::model::{Fault, FaultKind};

/// They hold a certificate that is made for the purpose, and that no proxy ever uses.
pub(super) fn objects(all: &[Value]) -> Result<Vec<Value>, Fault> {
    let mut named = BTreeSet::new();
    let has_listeners = |object: &&Value| {
        ["Gateway", "ListenerSet"].iter().any(|kind| is_a(object, GATEWAY_API, kind))
    };
    for gateway in all.iter().filter(has_listeners) {
        let (spec, frontend) = (&gateway["spec"], &gateway["spec"]["tls"]["frontend"]);
        let certificates = items(&spec["listeners"])
            .flat_map(|listener| items(&listener["tls"]["certificateRefs"]));
        let clients =
            items(&frontend["perPort"]).map(|port| &port["tls"]).chain([&frontend["default"]]);
        let roots = clients.flat_map(|tls| items(&tls["validation"]["caCertificateRefs"]));
        for reference in certificates.chain(roots) {
            let namespace =
                reference["namespace"].as_str().unwrap_or(text(&gateway["metadata"]["namespace"]));
            named.insert((text(&reference["kind"]), namespace, text(&reference["name"])));
        }
    }
    if named.is_empty() {
        return Ok(Vec::new());
    }
    let made = rcgen::generate_simple_self_signed(["unused.test".to_owned()]).map_err(|error| {
        Fault::new(FaultKind::Io, format!("cannot make a certificate: {error}"))
    })?;
    let (certificate, key) = (made.cert.pem(), made.signing_key.serialize_pem());
    let encoded = BASE64_STANDARD.encode(&certificate);
    let object = |(kind, namespace, name)| {
        let mut object = make("v1", kind, namespace, name);
        object["data"] = match kind {
            "Secret" => {
                json!({"tls.crt": encoded, "ca.crt": encoded, "tls.key": BASE64_STANDARD.encode(&key)})
            }
            "ConfigMap" => json!({"ca.crt": certificate}),
            _ => return None,
        };
        Some(object)
    };
    Ok(named.into_iter().filter_map(object).collect())
}
