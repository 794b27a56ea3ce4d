//! NetworkPolicies, checked as the API server checks them.

use ipnet::IpNet;
use serde_json::{Value, json};

use super::meta::labels;
use crate::input::objects::label_selector::NAMESPACE_NAME;
use crate::input::objects::{
    IpBlock, NetworkPeer, NetworkPolicy, NetworkPort, NetworkRule, ObjectMeta, PolicyType,
    Transport,
};
use crate::input::yaml::Cursor;
use crate::model::source::quoted;

const EVERY_PORT: NetworkPort = NetworkPort::Range(1..=u16::MAX);

pub(super) fn read(meta: ObjectMeta, spec: Cursor) -> NetworkPolicy {
    spec.only(&["podSelector", "policyTypes", "ingress", "egress"]);
    let rules = |list, peers| -> Vec<_> {
        spec.get(list).list().map(|item| rule(item, peers, &meta.namespace)).collect()
    };
    let (ingress, egress) = (rules("ingress", "from"), rules("egress", "to"));
    let mut types: Vec<_> = spec.get("policyTypes").list().filter_map(Cursor::keyword).collect();
    if types.is_empty() {
        types.push(PolicyType::Ingress);
        types.extend((!egress.is_empty()).then_some(PolicyType::Egress));
    }
    NetworkPolicy {
        pod_selector: selector(spec.get("podSelector")),
        ingress: types.contains(&PolicyType::Ingress).then_some(ingress),
        egress: types.contains(&PolicyType::Egress).then_some(egress),
        meta,
    }
}

fn rule<'r>(item: Cursor<'r>, peers: &'r str, namespace: &str) -> NetworkRule {
    let ports = item.only(&[peers, "ports"]).get("ports").list();
    NetworkRule {
        peers: item.get(peers).list().filter_map(|item| peer(item, namespace)).collect(),
        ports: if ports.len() == 0 { vec![EVERY_PORT] } else { ports.filter_map(port).collect() },
    }
}

fn peer(item: Cursor, own_namespace: &str) -> Option<NetworkPeer> {
    const KEYS: [&str; 3] = ["podSelector", "namespaceSelector", "ipBlock"];
    item.only(&KEYS);
    let [pods, namespaces, block] = KEYS.map(|key| item.get(key));
    let has_selector = pods.is_present() || namespaces.is_present();
    if has_selector == block.is_present() {
        item.reject("a peer takes either selectors or an `ipBlock`");
    }
    if block.is_present() {
        return ip_block(block).map(NetworkPeer::Block);
    }
    let own = || json!({"matchLabels": {NAMESPACE_NAME: own_namespace}});
    let namespaces = namespaces.present().map_or_else(own, selector);
    Some(NetworkPeer::Pods { namespaces, pods: selector(pods) })
}

fn ip_block(block: Cursor) -> Option<IpBlock> {
    let range = |item: Cursor| {
        let text = item.required().string()?;
        let range = text.parse::<IpNet>().ok().map(|range| range.trunc());
        if range.is_none() {
            item.reject(format!("{} is not an address range such as `10.0.0.0/8`", quoted(text)));
        }
        range
    };
    let cidr = range(block.only(&["cidr", "except"]).get("cidr"))?;
    let except = block.get("except").list().filter_map(|item| {
        let except = range(item)?;
        if except == cidr || !cidr.contains(&except) {
            item.reject(format!("`{except}` is not a part of `{cidr}`"));
        }
        Some(except)
    });
    Some(IpBlock { cidr, except: except.collect() })
}

/// `None` for another protocol than TCP.
fn port(item: Cursor) -> Option<NetworkPort> {
    let (first, last) =
        (item.only(&["protocol", "port", "endPort"]).get("port"), item.get("endPort"));
    let port = match first.rendered() {
        None => EVERY_PORT,
        Some(name) if name.contains(|c: char| c.is_ascii_alphabetic()) => {
            NetworkPort::Name(name.into())
        }
        Some(_) => {
            let first = first.unquoted().port()?;
            NetworkPort::Range(first..=last.unquoted().number(first..=u16::MAX).unwrap_or(first))
        }
    };
    if last.is_present() && (!first.is_present() || matches!(port, NetworkPort::Name(_))) {
        last.reject("`endPort` needs a number under `port`");
    }
    let transport = item.get("protocol").keyword().unwrap_or(Transport::Tcp);
    (transport == Transport::Tcp).then_some(port)
}

fn selector(item: Cursor) -> Value {
    let expression = |item: Cursor| {
        item.only(&["key", "operator", "values"]);
        let [key, operator] = ["key", "operator"].map(|key| item.get(key).required().string());
        let values = Vec::from_iter(
            item.get("values").list().map(|value| value.string().unwrap_or_default()),
        );
        match (operator, values.is_empty()) {
            (Some("In" | "NotIn"), false) | (Some("Exists" | "DoesNotExist"), true) | (None, _) => {
            }
            (Some("In" | "NotIn"), true) => {
                item.get("operator").reject("this operator needs `values`")
            }
            (Some("Exists" | "DoesNotExist"), false) => {
                item.get("values").reject("this operator takes no `values`")
            }
            _ => item.get("operator").not_one_of(&["In", "NotIn", "Exists", "DoesNotExist"]),
        }
        json!({"key": key, "operator": operator, "values": values})
    };
    item.only(&["matchLabels", "matchExpressions"]);
    let expressions = Value::from_iter(item.get("matchExpressions").list().map(expression));
    json!({"matchLabels": labels(item.get("matchLabels")), "matchExpressions": expressions})
}
