//! A pod's policies as istiod sends them to ztunnel: `istio.security.Authorization` in proto-JSON.
//!
//! A policy has groups, of which one must match. A group has rules, which all must. A rule has
//! matches, of which one must.

use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::input::objects::{
    Action, Attribute, AuthorizationPolicy, Constraint, MtlsMode, Rule, network,
};
use crate::mesh::{Mtls, Workload};

const FIELDS_OF_HTTP: [Attribute; 5] = [
    Attribute::Host,
    Attribute::Method,
    Attribute::Path,
    Attribute::RequestPrincipal,
    Attribute::RemoteIp,
];
const KEYS_OF_TCP: [&str; 5] =
    ["source.ip", "source.namespace", "source.principal", "destination.ip", "destination.port"];

pub(super) fn policies(pod: &Workload) -> Vec<Value> {
    let sent = pod
        .policies
        .iter()
        .filter(|policy| !policy.dry_run && [Action::Allow, Action::Deny].contains(&policy.action));
    sent.map(|policy| authorization(policy)).chain(strict(&pod.mtls)).collect()
}

fn authorization(policy: &AuthorizationPolicy) -> Value {
    let reads_http = |rule: &Rule| {
        let mut fields = rule.from.iter().chain(&rule.to).flat_map(|clause| &clause.constraints);
        fields.any(|field| FIELDS_OF_HTTP.contains(&field.attribute))
            || rule.when.iter().any(|condition| !KEYS_OF_TCP.contains(&&*condition.key))
    };
    let namespace = &policy.meta.namespace;
    let group = |rule: &Rule| {
        let halves = [&rule.to, &rule.from].into_iter().filter(|clauses| !clauses.is_empty());
        let halves = halves.map(|clauses| {
            Value::from_iter(clauses.iter().map(|clause| one_match(&clause.constraints, namespace)))
        });
        let conditions = rule.when.iter().map(|condition| {
            json!([one_match(
                KEYS_OF_TCP.contains(&&*condition.key).then_some(condition),
                namespace
            )])
        });
        json!({"rules": Value::from_iter(halves.chain(conditions).map(|matches| json!({"matches": matches})))})
    };
    let kept =
        policy.rules.iter().filter(|rule| policy.action == Action::Deny || !reads_http(rule));
    json!({"name": policy.meta.name, "namespace": namespace, "action": policy.action, "groups": Value::from_iter(kept.map(group))})
}

fn one_match<'c>(constraints: impl IntoIterator<Item = &'c Constraint>, namespace: &str) -> Value {
    type Convert<'f> = &'f dyn Fn(&str) -> Option<Value>;
    let mut fields = json!({});
    for constraint in constraints {
        let account = |value: &str| {
            let (namespace, name) = value.split_once('/').unwrap_or((namespace, value));
            Some(json!({"namespace": namespace, "serviceAccount": name}))
        };
        let (names, convert): (_, Convert) = match constraint.attribute {
            Attribute::Principal => (["principals", "notPrincipals"], &text),
            Attribute::Namespace => (["namespaces", "notNamespaces"], &text),
            Attribute::ServiceAccount => (["serviceAccounts", "notServiceAccounts"], &account),
            Attribute::SourceIp => (["sourceIps", "notSourceIps"], &block),
            Attribute::DestinationIp => (["destinationIps", "notDestinationIps"], &block),
            Attribute::Port => (["destinationPorts", "notDestinationPorts"], &|port| {
                port.parse::<u16>().ok().map(Value::from)
            }),
            _ => continue,
        };
        for (name, values) in names.into_iter().zip([&constraint.values, &constraint.not_values]) {
            fields[name] = values.iter().filter_map(|value| convert(value)).collect();
        }
    }
    fields
}

fn text(value: &str) -> Option<Value> {
    Some(match (value.strip_prefix('*'), value.strip_suffix('*')) {
        (Some(""), _) => json!({"presence": {}}),
        (Some(suffix), _) => json!({"suffix": suffix}),
        (_, Some(prefix)) => json!({"prefix": prefix}),
        _ => json!({"exact": value}),
    })
}

fn block(value: &str) -> Option<Value> {
    let block = network(value)?;
    let bytes = match block.addr() {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    };
    Some(json!({"address": BASE64_STANDARD.encode(bytes), "length": block.prefix_len()}))
}

/// Denies the callers with no principal on the STRICT ports.
fn strict(mtls: &Mtls) -> Option<Value> {
    let (namespace, name) = mtls.ztunnel_policy.as_ref()?.split_once('/')?;
    let ports =
        if mtls.workload == MtlsMode::Strict { "notDestinationPorts" } else { "destinationPorts" };
    let unidentified =
        json!({"notPrincipals": [{"presence": {}}], ports: Vec::from_iter(mtls.ports.keys())});
    Some(
        json!({"name": name, "namespace": namespace, "action": "DENY", "groups": [{"rules": [{"matches": [unidentified]}]}]}),
    )
}
