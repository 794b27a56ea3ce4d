//! Certificates, roots and JWT keys become the run's own, inline where SDS would deliver them.

use serde_json::{Value, json};

use super::Patch;
use crate::model::proxy_config::{HTTP_OPTIONS, is_of_type};
use crate::model::{ClientCert, Fault};
use crate::runtime::identity::{Certificates, Leaf};

/// Istio's SDS names for a workload's own certificate and for the mesh's root.
const WORKLOAD_CERT: &str = "default";
const MESH_ROOT: &str = "ROOTCA";

pub(in crate::runtime::rig) fn inline_certificate(
    certificates: &Certificates,
    leaf: &Leaf,
) -> Value {
    json!({
        "certificateChain": {"inlineString": leaf.pem},
        "privateKey": {"inlineString": certificates.key_pem()},
    })
}

impl Patch<'_, '_> {
    /// A server presents its workload's certificate, or for any other secret the public one. Every
    /// client certificate comes from the mesh's root.
    pub(super) fn swap_server_keys(&self, socket: &mut Value) -> Result<(), Fault> {
        let certificates = &self.rig.keys.certificates;
        let Some(context) = socket.pointer_mut("/typedConfig/commonTlsContext") else {
            return Ok(());
        };
        let is_own = take(context, "tlsCertificateSdsSecretConfigs")[0]["name"] == WORKLOAD_CERT;
        let identity = self.proxy.workload.map(|id| &self.rig.network[id].server_identity);
        let own = identity.filter(|_| is_own).map(|own| certificates.leaf(&ClientCert::valid(own)));
        let own = own.transpose()?;
        let leaf = own.as_deref().unwrap_or(certificates.public_server());
        context["tlsCertificates"] = json!([inline_certificate(certificates, leaf)]);
        if let Some(mut rules) = take_validation(context).map(|(_, rules)| rules) {
            rules["trustedCa"] = json!({"inlineString": certificates.mesh_root()});
            context["validationContext"] = rules;
        }
        Ok(())
    }

    /// A client presents its workload's certificate for any secret. A public server is a stand-in,
    /// so its name is not checked.
    pub(super) fn swap_client_keys(&self, socket: &mut Value) -> Result<(), Fault> {
        let certificates = &self.rig.keys.certificates;
        let Some(context) = socket.pointer_mut("/typedConfig/commonTlsContext") else {
            return Ok(());
        };
        let wants_one = !take(context, "tlsCertificateSdsSecretConfigs").is_null();
        if let Some(own) = self.proxy.client_cert.as_ref().filter(|_| wants_one) {
            let leaf = certificates.leaf(own)?;
            context["tlsCertificates"] = json!([inline_certificate(certificates, &leaf)]);
        }
        if let Some((root, rules)) = take_validation(context) {
            let (mut rules, root) = match root == MESH_ROOT {
                true => (rules, certificates.mesh_root()),
                false => (json!({}), certificates.outside_root()),
            };
            rules["trustedCa"] = json!({"inlineString": root});
            context["validationContext"] = rules;
        }
        Ok(())
    }

    /// Every issuer gets the run's own key.
    pub(super) fn swap_jwt_keys(&self, filter: &mut Value) {
        let is_jwt = is_of_type(filter, "JwtAuthentication");
        let config = filter.get_mut("typedConfig").filter(|_| is_jwt);
        let providers = config.and_then(|config| config.get_mut("providers")?.as_object_mut());
        for provider in providers.into_iter().flat_map(|providers| providers.values_mut()) {
            provider["localJwks"] = json!({"inlineString": self.rig.keys.tokens.jwks()});
        }
    }
}

/// Has a cluster not hold a public server's certificate against the request's Host either.
pub(super) fn accept_any_public_name(cluster: &mut Value) {
    let options = &mut cluster["typedExtensionProtocolOptions"][HTTP_OPTIONS];
    options
        .get_mut("upstreamHttpProtocolOptions")
        .map(|upstream| take(upstream, "autoSanValidation"));
}

/// Removes a TLS context's validation, and returns its root's SDS name and its rules.
fn take_validation(context: &mut Value) -> Option<(Value, Value)> {
    let mut combined = context.as_object_mut()?.remove("combinedValidationContext")?;
    let root = combined["validationContextSdsSecretConfig"]["name"].take();
    Some((root, combined["defaultValidationContext"].take()))
}

fn take(message: &mut Value, name: &str) -> Value {
    message.as_object_mut().and_then(|fields| fields.remove(name)).unwrap_or_default()
}
