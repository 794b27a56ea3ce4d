//! NetworkPolicies as RBAC rules, so that Envoy evaluates them in place of a network plugin.
//!
//! The rules of one isolated pod are a virtual host. A request to it describes the other end of a
//! connection in its headers, and is denied in the name of a policy if no rule admits that.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::input::objects::label_selector::NAMESPACE_NAME;
use crate::input::objects::{
    IpBlock, NetworkPeer, NetworkPolicy, NetworkPort, NetworkRule, PolicyType,
};
use crate::mesh::NetworkEnd;
use crate::model::proxy_config::items;
use crate::model::{HttpRequest, Text};

const ADDRESS: &str = "x-forwarded-for";
/// Present if the peer is a pod whose real address is not known.
const CLUSTER_ADDRESS: &str = "cluster-address";
/// These two are present for any pod.
const POD_LABELS: &str = "pod-labels";
const NAMESPACE_LABELS: &str = "namespace-labels";
const PORT: &str = "port";
const PORT_NAMES: &str = "port-names";

/// The rules that some connections meet.
#[derive(Default)]
pub(crate) struct NetworkRules {
    pub virtual_hosts: Vec<Value>,
    /// By the policies that isolate a pod.
    hosts: HashMap<(PolicyType, Vec<Text>), Text>,
}

impl NetworkRules {
    /// The request that holds a connection against the rules of the end that `direction` is for.
    /// `None` if that end is not isolated.
    pub fn request(
        &mut self,
        direction: PolicyType,
        [client, server]: [&NetworkEnd; 2],
        port: u16,
    ) -> Option<HttpRequest> {
        let (own, peer) =
            if direction == PolicyType::Egress { (client, server) } else { (server, client) };
        let policies: Vec<&NetworkPolicy> =
            own.isolated_by(direction).map(|policy| &**policy).collect();
        let first = policies.first()?;
        let key = (direction, policies.iter().map(|policy| policy.meta.id.clone()).collect());
        let host = self.hosts.entry(key).or_insert_with(|| {
            let name = format!("rules-{}", self.virtual_hosts.len());
            let rules = policies.iter().flat_map(|policy| policy.rules(direction));
            self.virtual_hosts.push(virtual_host(&name, &first.meta.id, any(rules.map(rule))));
            name.into()
        });
        let mut request = HttpRequest {
            method: "GET".into(),
            path: "/".into(),
            host: host.clone(),
            headers: Vec::new(),
        };
        request.add(ADDRESS, &peer.address.to_string());
        request.add(PORT, &port.to_string());
        let named =
            server.pod.iter().flat_map(|pod| pod.named_ports).filter(|(_, number)| *number == port);
        request.add(PORT_NAMES, &list(named.map(|(name, _)| (name.as_str(), ""))));
        if let Some(pod) = &peer.pod {
            let own = pod
                .namespace_labels
                .into_iter()
                .flatten()
                .filter(|(key, _)| *key != NAMESPACE_NAME);
            let own = own.map(|(key, value)| (key.as_str(), value.as_str()));
            request.add(NAMESPACE_LABELS, &list(own.chain([(NAMESPACE_NAME, pod.namespace)])));
            request.add(
                POD_LABELS,
                &list(pod.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()))),
            );
        }
        if peer.has_cluster_address() {
            request.add(CLUSTER_ADDRESS, "true");
        }
        Some(request)
    }
}

fn virtual_host(name: &str, policy: &str, admitted: Value) -> Value {
    let denial = json!({"permissions": [{"any": true}], "principals": [not(admitted)]});
    json!({"name": name, "domains": [name], "typedPerFilterConfig": {"envoy.filters.http.rbac": {
        "@type": "type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBACPerRoute",
        "rbac": {"rules": {"action": "DENY", "policies": {policy: denial}}},
    }}})
}

fn rule(rule: &NetworkRule) -> Value {
    let port = |port: &NetworkPort| match port {
        NetworkPort::Name(name) => has(PORT_NAMES, name, None),
        NetworkPort::Range(range) => {
            json!({"header": {"name": PORT, "rangeMatch": {"start": range.start(), "end": u32::from(*range.end()) + 1}}})
        }
    };
    let peer = |peer: &NetworkPeer| match peer {
        NetworkPeer::Pods { namespaces, pods } => {
            all([selector(NAMESPACE_LABELS, namespaces), selector(POD_LABELS, pods)])
        }
        NetworkPeer::Block(block) => ip_block(block),
    };
    let peers = (!rule.peers.is_empty()).then(|| any(rule.peers.iter().map(peer)));
    all(peers.into_iter().chain([any(rule.ports.iter().map(port))]))
}

fn ip_block(block: &IpBlock) -> Value {
    let range = |range: &ipnet::IpNet| json!({"remoteIp": {"addressPrefix": range.addr(), "prefixLen": range.prefix_len()}});
    let needs_real_address = block.reaches_into_clusters().then(|| not(present(CLUSTER_ADDRESS)));
    all([range(&block.cidr), not(any(block.except.iter().map(range)))]
        .into_iter()
        .chain(needs_real_address))
}

fn selector(header: &str, selector: &Value) -> Value {
    let pairs = selector["matchLabels"].as_object().into_iter().flatten();
    let expressions = items(&selector["matchExpressions"]).map(|expression| {
        let key = expression["key"].as_str().unwrap_or_default();
        let listed =
            || any(items(&expression["values"]).map(|value| has(header, key, value.as_str())));
        match expression["operator"].as_str() {
            Some("In") => listed(),
            Some("NotIn") => not(listed()),
            Some("Exists") => has(header, key, None),
            _ => not(has(header, key, None)),
        }
    });
    all([present(header)]
        .into_iter()
        .chain(pairs.map(|(key, value)| has(header, key, value.as_str())))
        .chain(expressions))
}

/// `,KEY=VALUE,KEY=VALUE,`, in which no key or value has either mark.
fn list<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    pairs.fold(",".into(), |list, (key, value)| {
        format!("{list}{}={},", escaped(key), escaped(value))
    })
}

fn escaped(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// Whether a [`list`] has the key, with that value or with any.
fn has(header: &str, key: &str, value: Option<&str>) -> Value {
    let value = value.map(|value| escaped(value) + ",").unwrap_or_default();
    json!({"header": {"name": header, "stringMatch": {"contains": format!(",{}={value}", escaped(key))}}})
}

fn present(header: &str) -> Value {
    json!({"header": {"name": header, "presentMatch": true}})
}

fn all(ids: impl IntoIterator<Item = Value>) -> Value {
    json!({"andIds": {"ids": Value::from_iter(ids)}})
}

fn any(ids: impl Iterator<Item = Value>) -> Value {
    let ids = Vec::from_iter(ids);
    if ids.is_empty() { not(json!({"any": true})) } else { json!({"orIds": {"ids": ids}}) }
}

fn not(id: Value) -> Value {
    json!({"notId": id})
}
