//! ztunnel's policies as network RBAC filters that decide as ztunnel/src/rbac.rs does.

use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

use crate::model::proxy_config::{PEER_PRINCIPAL, extension, items};
use crate::model::{ZTUNNEL_PREFIX, is_peer_authentication};
use crate::xds::builtin::parts::quote;

/// Makes an Envoy matcher of one value of a field.
type Convert = fn(&Value) -> Value;

/// Each field of a match with its negation. They all go into the principals of an RBAC policy, or
/// all into its permissions.
const OF_SOURCE: [([&str; 2], Convert); 4] = [
    (["principals", "notPrincipals"], |text| peer(&pattern(text, "."))),
    (["namespaces", "notNamespaces"], |text| {
        peer(&format!("[^/]*/ns/{}/sa/[^/]*", pattern(text, "[^/]")))
    }),
    (["serviceAccounts", "notServiceAccounts"], |account| {
        let part = |name: &str| quote(account[name].as_str().unwrap_or_default());
        peer(&format!("[^/]*/ns/{}/sa/{}", part("namespace"), part("serviceAccount")))
    }),
    (["sourceIps", "notSourceIps"], |block| json!({"remoteIp": range(block)})),
];
const OF_DESTINATION: [([&str; 2], Convert); 2] = [
    (["destinationPorts", "notDestinationPorts"], |port| json!({"destinationPort": port})),
    (["destinationIps", "notDestinationIps"], |block| json!({"destinationIp": range(block)})),
];

/// Any DENY policy that matches denies. Those of PeerAuthentication come first, so that which one
/// is named does not depend on chance. Then one of the ALLOW policies must match, if there is any.
pub(super) fn filters(policies: &[Value]) -> Vec<Value> {
    let place = |policy: &Value| match policy["action"] == "DENY" {
        true => usize::from(!is_peer_authentication(policy["name"].as_str().unwrap_or_default())),
        false => 2,
    };
    let filter = |(position, action): (usize, &str)| {
        let own: Vec<_> = policies
            .iter()
            .filter(|policy| policy["dryRun"] != true && place(policy) == position)
            .collect();
        let rules = json!({"action": action, "policies": Map::from_iter(own.iter().flat_map(|policy| rbac_policies(policy)))});
        let config = json!({"statPrefix": "ztunnel", "rules": rules});
        (!own.is_empty()).then(|| {
            extension("envoy.filters.network.rbac", "filters.network.rbac.v3.RBAC", config)
        })
    };
    ["DENY", "DENY", "ALLOW"].into_iter().enumerate().filter_map(filter).collect()
}

/// An RBAC policy keeps what is asked of the source apart from what is asked of the destination.
/// ztunnel's matches may mix them, so there is one for each way to pick a match from each rule that
/// does.
fn rbac_policies(policy: &Value) -> Vec<(String, Value)> {
    let ways = items(&policy["groups"]).flat_map(|group| {
        let anything = (vec![json!({"any": true})], vec![json!({"any": true})]);
        items(&group["rules"]).fold(vec![anything], |ways, rule| {
            let choices = alternatives(rule);
            let longer = ways.iter().flat_map(|way| {
                choices.iter().map(move |choice| {
                    ([&way.0[..], &choice.0].concat(), [&way.1[..], &choice.1].concat())
                })
            });
            longer.collect()
        })
    });
    let part = |name: &str| policy[name].as_str().unwrap_or_default();
    let named = |(index, (ids, rules)): (usize, Halves)| {
        let name = format!(
            "{ZTUNNEL_PREFIX}ns[{}]-policy[{}]-rule[{index}]",
            part("namespace"),
            part("name")
        );
        (
            name,
            json!({"principals": [{"andIds": {"ids": ids}}], "permissions": [{"andRules": {"rules": rules}}]}),
        )
    };
    ways.enumerate().map(named).collect()
}

/// Principals and permissions, which must all match.
type Halves = (Vec<Value>, Vec<Value>);

/// A match with no fields never counts.
fn alternatives(rule: &Value) -> Vec<Halves> {
    let (mut mixed, mut of_sources, mut of_destinations) = (Vec::new(), Vec::new(), Vec::new());
    for fields in items(&rule["matches"]) {
        let ids = conditions(fields, &OF_SOURCE, |any| json!({"orIds": {"ids": any}}), "notId");
        let rules = conditions(
            fields,
            &OF_DESTINATION,
            |any| json!({"orRules": {"rules": any}}),
            "notRule",
        );
        match (ids.is_empty(), rules.is_empty()) {
            (true, true) => {}
            (false, true) => of_sources.push(json!({"andIds": {"ids": ids}})),
            (true, false) => of_destinations.push(json!({"andRules": {"rules": rules}})),
            (false, false) => mixed.push((ids, rules)),
        }
    }
    mixed.extend(
        (!of_sources.is_empty()).then(|| (vec![json!({"orIds": {"ids": of_sources}})], Vec::new())),
    );
    mixed.extend(
        (!of_destinations.is_empty())
            .then(|| (Vec::new(), vec![json!({"orRules": {"rules": of_destinations}})])),
    );
    mixed
}

fn conditions(
    fields: &Value,
    kinds: &[([&str; 2], Convert)],
    any_of: fn(Vec<Value>) -> Value,
    not: &str,
) -> Vec<Value> {
    let of_kind = |([name, negation], convert): &([&str; 2], Convert)| {
        let any = |name: &str| {
            Some(Vec::from_iter(items(&fields[name]).map(convert)))
                .filter(|all| !all.is_empty())
                .map(any_of)
        };
        [any(name), any(negation).map(|matcher| json!({not: matcher}))]
    };
    kinds.iter().flat_map(of_kind).flatten().collect()
}

fn peer(pattern: &str) -> Value {
    json!({"filterState": {"key": PEER_PRINCIPAL, "stringMatch": {"safeRegex": {"regex": format!("spiffe://{pattern}")}}}})
}

/// `any` is the regex for one character that a wildcard may stand for.
fn pattern(text: &Value, any: &str) -> String {
    let part = |name: &str| text[name].as_str().map(quote);
    let prefix = || part("prefix").map(|start| format!("{start}{any}*"));
    let suffix = || part("suffix").map(|end| format!("{any}*{end}"));
    part("exact").or_else(prefix).or_else(suffix).unwrap_or_else(|| format!("{any}+"))
}

fn range(block: &Value) -> Value {
    let bytes =
        BASE64_STANDARD.decode(block["address"].as_str().unwrap_or_default()).unwrap_or_default();
    let address = <[u8; 4]>::try_from(&*bytes)
        .map(IpAddr::from)
        .or_else(|_| <[u8; 16]>::try_from(&*bytes).map(IpAddr::from));
    json!({"addressPrefix": address.ok(), "prefixLen": block["length"].as_u64().unwrap_or(0)})
}
