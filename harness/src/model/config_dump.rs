//! A [`ProxyConfig`] read from, and written as, the JSON of a config dump.

use serde_json::{Map, Value, json};

use super::ProxyConfig;
use super::proxy_config::{camel_case, each_message, items};

const TYPES: &str = "type.googleapis.com/envoy";
/// Fields whose keys are data, and whose values are messages.
const MAPS: [&str; 7] = [
    "policies",
    "map",
    "providers",
    "requirementMap",
    "typedPerFilterConfig",
    "typedExtensionProtocolOptions",
    "typedFilterMetadata",
];
/// Fields that hold nothing but data.
const STRUCTS: [&str; 2] = ["filterMetadata", "contextExtensions"];

impl ProxyConfig {
    /// Adds the resources of Envoy's `/config_dump`, of istiod's, or of `istioctl proxy-config`.
    pub fn add_dump(&mut self, mut dump: Value) {
        normalize(&mut dump);
        self.collect(dump);
        for listener in &mut self.listeners {
            end_stat_prefixes(listener);
        }
    }

    /// Resources are told by their fields, because `istioctl` prints them without their types.
    fn collect(&mut self, value: Value) {
        let mut fields = match value {
            Value::Array(items) => return items.into_iter().for_each(|item| self.collect(item)),
            Value::Object(fields) => fields,
            _ => return,
        };
        let url = fields.remove("@type").unwrap_or_default();
        let kind = url.as_str().and_then(|url| url.rsplit('.').next()).unwrap_or_default();
        let has = |name: &str| fields.contains_key(name);
        let list = match kind {
            "Cluster" => &mut self.clusters,
            "ClusterLoadAssignment" => &mut self.endpoints,
            _ if kind == "RouteConfiguration" || has("virtualHosts") => &mut self.routes,
            _ if has("filterChains") || has("defaultFilterChain") => &mut self.listeners,
            "BootstrapConfigDump" | "SecretsConfigDump" | "EcdsConfigDump" => return,
            _ => {
                // Only `activeState` is what a listener runs, and static routes are inline already.
                let unused = ["warmingState", "drainingState", "errorState", "staticRouteConfigs"];
                fields.retain(|name, _| !unused.contains(&name.as_str()));
                return fields.into_iter().for_each(|(_, field)| self.collect(field));
            }
        };
        list.push(fields.into());
    }

    /// As istiod's `/debug/config_dump` prints it.
    pub fn to_dump(&self) -> Value {
        let section = |dump: &str, list: &str, path: &[&str], message: &str, all: &[Value]| {
            let entry = |resource: &Value| {
                let mut typed = resource.clone();
                typed["@type"] = format!("{TYPES}.config.{message}").into();
                let mut entry = path.iter().rev().fold(typed, |inner, name| json!({*name: inner}));
                if list == "dynamicListeners" {
                    entry["name"] = resource["name"].clone();
                }
                entry
            };
            let entries = Value::from_iter(all.iter().map(entry));
            json!({"@type": format!("{TYPES}.admin.v3.{dump}ConfigDump"), list: entries})
        };
        let Self { listeners, routes, clusters, endpoints, .. } = self;
        let (assignment, table) =
            ("endpoint.v3.ClusterLoadAssignment", "route.v3.RouteConfiguration");
        let active = ["activeState", "listener"];
        json!({"configs": [
            section("Clusters", "dynamicActiveClusters", &["cluster"], "cluster.v3.Cluster", clusters),
            section("Endpoints", "dynamicEndpointConfigs", &["endpointConfig"], assignment, endpoints),
            section("Listeners", "dynamicListeners", &active, "listener.v3.Listener", listeners),
            section("Routes", "dynamicRouteConfigs", &["routeConfig"], table, routes),
        ]})
    }
}

/// Envoy reads a field's name in snake case too, and a message inside a `TypedStruct`. Afterwards
/// there is only camel case, and each message has its own type.
pub(crate) fn normalize(value: &mut Value) {
    let fields = match value {
        Value::Array(items) => return items.iter_mut().for_each(normalize),
        Value::Object(fields) => fields,
        _ => return,
    };
    loop {
        if fields.keys().any(|name| name.contains('_')) {
            let old = std::mem::take(fields).into_iter();
            *fields = old.map(|(name, field)| (camel_case(&name).into_owned(), field)).collect();
        }
        let url = fields.get("@type").and_then(Value::as_str);
        if !url.is_some_and(|url| url.ends_with(".TypedStruct")) {
            break;
        }
        let url = fields.remove("typeUrl").unwrap_or_default();
        *fields = match fields.remove("value") {
            Some(Value::Object(inner)) => inner,
            _ => Map::new(),
        };
        fields.insert("@type".into(), url);
    }
    for (name, field) in fields {
        match field {
            _ if STRUCTS.contains(&name.as_str()) => {}
            Value::Object(map) if MAPS.contains(&name.as_str()) => {
                map.values_mut().for_each(normalize);
            }
            _ => normalize(field),
        }
    }
}

/// Older releases end a stat prefix without the semicolon, and have a passthrough cluster for each
/// address family. Counters are reported under today's names, and without the pod's address, which
/// the prefix of a Sidecar's ingress listener has.
fn end_stat_prefixes(listener: &mut Value) {
    each_message(listener, &mut |message| {
        let is_manager = message.get("httpFilters").is_some_and(|filters| items(filters).len() > 0);
        let Some(Value::String(prefix)) = message.get_mut("statPrefix").filter(|_| is_manager)
        else {
            return;
        };
        if prefix.starts_with("InboundPassthroughCluster") {
            *prefix = "InboundPassthroughCluster;".into();
        } else if let Some((_, port)) =
            prefix.strip_prefix("inbound_").and_then(|rest| rest.rsplit_once('_'))
        {
            *prefix = format!("inbound_0.0.0.0_{};", port.trim_end_matches(';'));
        } else if prefix.starts_with("outbound_0.0.0.0_") && !prefix.ends_with(';') {
            prefix.push(';');
        }
    });
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::snake_case(json!({"typed_config": {"stat_prefix": "a_b"}}), json!({"typedConfig": {"statPrefix": "a_b"}}))]
    #[case::digits(json!({"http2_protocol_options": {}}), json!({"http2ProtocolOptions": {}}))]
    #[case::keys_of_a_map(json!({"policies": {"a_b": {"c_d": 1}}}), json!({"policies": {"a_b": {"cD": 1}}}))]
    #[case::metadata(json!({"filter_metadata": {"a": {"b_c": 1}}}), json!({"filterMetadata": {"a": {"b_c": 1}}}))]
    #[case::typed_struct(
        json!({"@type": "x/udpa.type.v1.TypedStruct", "type_url": "x/Y", "value": {"a_b": 1}}),
        json!({"@type": "x/Y", "aB": 1})
    )]
    #[case::a_type_inside_a_typed_struct_does_not_count(
        json!({"@type": "x/xds.type.v3.TypedStruct", "typeUrl": "x/Y", "value": {"@type": "x/Z"}}),
        json!({"@type": "x/Y"})
    )]
    fn normalizes(#[case] mut written: Value, #[case] normal: Value) {
        normalize(&mut written);
        assert_eq!(written, normal);
    }

    #[test]
    fn a_written_dump_reads_back() {
        let config = ProxyConfig {
            listeners: vec![json!({"name": "l", "filterChains": []})],
            routes: vec![json!({"name": "r"})],
            clusters: vec![json!({"name": "c"})],
            endpoints: vec![json!({"clusterName": "c"})],
            ..ProxyConfig::default()
        };
        let mut read = ProxyConfig::default();
        read.add_dump(config.to_dump());
        assert_eq!(read, config);
    }
}
