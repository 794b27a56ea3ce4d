//! A workload's security filters, with the edits that they need in the rig.
//!
//! They come from `translate`, in camel case, or from a `filters` file, in snake case.

use serde_json::{Value, json};

use super::Builder;
use super::access_log::{MetadataKeys, WITNESS_PREFIX};
use super::json::extension;
use crate::input::objects::Action;
use crate::mesh::{Endpoint, FilterOverride, Workload};
use crate::model::{AuthorizerReply, Fault, FaultKind};
use crate::xds::builtin::{self, ListenerProtocol};

/// Long enough that only a hang-up, and never a busy machine, makes an authorizer count as down.
const AUTHORIZER_TIMEOUT: &str = "600s";

/// Whether the workload's filters may include ext_authz.
pub(super) fn may_ask(workload: &Workload) -> bool {
    match &workload.filters {
        None => workload.policies.iter().any(|policy| policy.action == Action::Custom),
        Some(own) => (own.ports.values().chain([&own.others]))
            .flat_map(|lists| lists.http.iter().chain(&lists.tcp).flatten())
            .any(is_ext_authz),
    }
}

impl Builder<'_> {
    /// The filters of one kind of chain, and the metadata in which they leave their evidence.
    pub(super) fn filters(
        &mut self,
        stop: &Endpoint,
        layer: ListenerProtocol,
        authorizer: Option<AuthorizerReply>,
    ) -> Result<(Vec<Value>, MetadataKeys), Fault> {
        let workload = &self.mesh[stop.workload];
        let (mut filters, custom) = match &workload.filters {
            Some(own) => own_filters(own, stop, layer)?,
            None => self.translated(workload, layer),
        };
        if layer == ListenerProtocol::Http && !workload.jwt_rules.is_empty() {
            let jwt = builtin::jwt_authn(workload, &self.keys.tokens.jwks());
            filters.splice(custom..custom, jwt.map(|filter| filter.json));
        }

        let mut keys = MetadataKeys::for_layer(layer);
        let mut last_allow = None;
        let mut overwritten = workload.filters.is_some() || layer == ListenerProtocol::Tcp;
        for filter in &mut filters {
            let asks = is_ext_authz(filter);
            let is_rbac = type_of(filter).ends_with(".RBAC");
            let Some(config) = field_mut(filter, "typed_config") else { continue };
            if let Some(Value::String(prefix)) = field_mut(config, "stat_prefix") {
                *prefix = self.case.stat_prefix(stop.workload, prefix);
            }
            if asks {
                self.point_at_stand_in(config, authorizer.unwrap_or(AuthorizerReply::Allow))?;
            } else if is_rbac {
                use_source_ip(config)?;
                if field(config, "shadow_rules").or(field(config, "shadow_matcher")).is_some() {
                    let prefix = field(config, "shadow_rules_stat_prefix").and_then(Value::as_str);
                    keys.add_shadow(prefix.unwrap_or_default());
                }
                let rules = field(config, "rules");
                match rules.map(|rules| rules["action"].as_str().unwrap_or("ALLOW")) {
                    Some("ALLOW") => last_allow = Some(&config["rules"]),
                    Some("LOG") => {
                        keys.audit = true;
                        overwritten |= last_allow.is_some();
                    }
                    _ => {}
                }
            }
        }
        // Envoy does not record the rule that allowed a connection, and on HTTP a later AUDIT
        // match replaces it. A shadow copy at the end of the chain names it and decides nothing.
        let witness = last_allow.filter(|_| overwritten).map(|rules| witness(rules, layer));
        keys.allowed_by = last_allow.map(|_| if overwritten { WITNESS_PREFIX } else { "" });
        filters.extend(witness);
        Ok((filters, keys))
    }

    /// The translation as `chain` edits it, and how many CUSTOM filters lead it.
    fn translated(&self, workload: &Workload, layer: ListenerProtocol) -> (Vec<Value>, usize) {
        let mut filters = builtin::authorization(self.mesh, workload, layer);
        if let Some(chain) = &workload.chain {
            let place = |filter: &builtin::Filter| {
                chain.iter().position(|action| Some(*action) == filter.action)
            };
            filters.retain(|filter| place(filter).is_some());
            filters.sort_by_key(place);
        }
        let leads = workload.chain.as_ref().is_none_or(|it| it.first() == Some(&Action::Custom));
        let custom = filters.iter().take_while(|it| leads && it.action == Some(Action::Custom));
        let custom = custom.count();
        (filters.into_iter().map(|filter| filter.json).collect(), custom)
    }

    /// Replaces the whole address, so that nothing named in the input is ever dialled.
    fn point_at_stand_in(
        &mut self,
        config: &mut Value,
        does: AuthorizerReply,
    ) -> Result<(), Fault> {
        if let Some(service) = field_mut(config, "grpc_service") {
            let cluster = self.authorizer(does, true)?;
            let grpc = json!({"cluster_name": cluster, "authority": "authorizer"});
            *service = json!({"envoy_grpc": grpc, "timeout": AUTHORIZER_TIMEOUT});
        }
        if let Some(uri) =
            field_mut(config, "http_service").and_then(|it| field_mut(it, "server_uri"))
        {
            let cluster = self.authorizer(does, false)?;
            *uri = json!({"uri": "http://authorizer", "cluster": cluster, "timeout": AUTHORIZER_TIMEOUT});
        }
        Ok(())
    }
}

/// The file's filters for the chain, and how many of them come before the token check.
fn own_filters(
    own: &FilterOverride,
    stop: &Endpoint,
    layer: ListenerProtocol,
) -> Result<(Vec<Value>, usize), Fault> {
    let port = stop.address.port();
    let lists = own.ports.get(&port).unwrap_or(&own.others);
    let (filters, kind) = match layer {
        ListenerProtocol::Http => (&lists.http, "HTTP"),
        ListenerProtocol::Tcp => (&lists.tcp, "TCP"),
    };
    let filters = filters.clone().ok_or_else(|| {
        let message = format!("the config dump has no {kind} chain for port {port}");
        Fault::new(FaultKind::Rejected, message)
    })?;
    let custom = filters.iter().rposition(is_ext_authz).map_or(0, |last| last + 1);
    Ok((filters, custom))
}

fn witness(rules: &Value, layer: ListenerProtocol) -> Value {
    let mut config = json!({"shadow_rules": rules, "shadow_rules_stat_prefix": WITNESS_PREFIX});
    let family = match layer {
        ListenerProtocol::Http => "http",
        ListenerProtocol::Tcp => {
            config["stat_prefix"] = "witness".into();
            "network"
        }
    };
    extension("meshverdict.witness", &format!("filters.{family}.rbac.v3.RBAC"), config)
}

/// On an internal listener the socket's own peer is no address at all. `source_ip` reads the one
/// that the door gave, and otherwise means the same.
fn use_source_ip(value: &mut Value) -> Result<(), Fault> {
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(use_source_ip),
        Value::Object(fields) => {
            for name in ["direct_remote_ip", "directRemoteIp"] {
                if let Some(range) = fields.remove(name) {
                    fields.insert("source_ip".into(), range);
                }
            }
            fields.values_mut().try_for_each(use_source_ip)
        }
        Value::String(text) if text.ends_with(".DirectSourceIPInput") => Err(Fault::new(
            FaultKind::Rejected,
            "DirectSourceIPInput is not supported; use a `direct_remote_ip` principal",
        )),
        _ => Ok(()),
    }
}

fn type_of(filter: &Value) -> &str {
    field(filter, "typed_config").and_then(|config| config["@type"].as_str()).unwrap_or_default()
}

fn is_ext_authz(filter: &Value) -> bool {
    type_of(filter).ends_with(".ExtAuthz")
}

fn is_spelling_of(key: &str, snake: &str) -> bool {
    let letters = |name: &str| name.replace('_', "").to_ascii_lowercase();
    letters(key) == letters(snake)
}

fn field<'a>(message: &'a Value, snake: &str) -> Option<&'a Value> {
    message.as_object()?.iter().find(|(key, _)| is_spelling_of(key, snake)).map(|it| it.1)
}

fn field_mut<'a>(message: &'a mut Value, snake: &str) -> Option<&'a mut Value> {
    message.as_object_mut()?.iter_mut().find(|(key, _)| is_spelling_of(key, snake)).map(|it| it.1)
}
