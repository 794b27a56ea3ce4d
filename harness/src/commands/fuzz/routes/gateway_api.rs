//! Random routes of the Gateway API, and the ReferenceGrants for their backends.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{REPLACEMENTS, RouteGenerator, namespace_of, without_nulls};
use crate::commands::fuzz::names::{HOSTS, METHODS};
use crate::commands::fuzz::raw_case::object;
use crate::mesh::WorkloadKind;

const GROUP: &str = "gateway.networking.k8s.io";

fn api_object(kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    let mut object = object(kind, namespace, name, spec);
    let version = if kind == "ReferenceGrant" { "v1beta1" } else { "v1" };
    object["apiVersion"] = format!("{GROUP}/{version}").into();
    without_nulls(object)
}

impl RouteGenerator<'_> {
    /// Without a `gateway`, a route for the callers of a Service.
    pub(super) fn api_route(&mut self, name: &str, gateway: Option<&Value>) -> Vec<Value> {
        let (workload, port) = self.backend();
        let namespace = if self.rng.chance(70) { namespace_of(workload) } else { self.namespace() };
        let (parent, protocol) = match gateway {
            Some(gateway) => {
                let listeners =
                    gateway["spec"]["listeners"].as_array().map_or(&[][..], Vec::as_slice);
                let (listener, metadata) = (self.rng.one(listeners), &gateway["metadata"]);
                let parent = json!({"name": metadata["name"], "namespace": metadata["namespace"]});
                let options = [
                    (25, "sectionName", listener["name"].clone()),
                    (10, "port", listener["port"].clone()),
                ];
                (
                    self.rng.with_some(parent, options),
                    listener["protocol"].as_str().unwrap_or_default(),
                )
            }
            None => {
                let service = port.host.split('.').next();
                let parent = json!({"group": "", "kind": "Service", "name": service, "namespace": namespace_of(workload)});
                let protocol = if port.protocol.is_tls() { "TLS" } else { "HTTP" };
                (self.rng.with_some(parent, [(40, "port", json!(port.service_port))]), protocol)
            }
        };
        let kind = match protocol {
            "TLS" => "TLSRoute",
            "TCP" => "TCPRoute",
            _ if self.rng.chance(15) => "GRPCRoute",
            _ => "HTTPRoute",
        };
        let rules: Vec<_> = match kind {
            "HTTPRoute" | "GRPCRoute" => (0..self.rng.between(1, 3))
                .map(|_| self.api_rule(kind == "GRPCRoute", namespace))
                .collect(),
            _ => vec![json!({"backendRefs": self.backend_refs(namespace)})],
        };
        let host = Some(self.public_host()).filter(|host| host != "*" && gateway.is_some());
        let host = host.or((kind == "TLSRoute")
            .then(|| if gateway.is_some() { HOSTS[0].into() } else { port.host.to_string() }));
        let hostnames = host.filter(|_| kind != "TCPRoute").map(|host| [host]);

        let backends = rules.iter().filter_map(|rule| rule["backendRefs"].as_array()).flatten();
        let foreign: BTreeSet<_> =
            backends.filter_map(|backend| backend["namespace"].as_str()).collect();
        let mut objects = Vec::new();
        for other in foreign {
            let from = json!({"group": GROUP, "kind": if self.rng.chance(90) { kind } else { "HTTPRoute" }, "namespace": namespace});
            let to = self.rng.with_some(
                json!({"group": "", "kind": "Service"}),
                [(15, "name", json!("orders"))],
            );
            let grant =
                api_object("ReferenceGrant", other, name, json!({"from": [from], "to": [to]}));
            objects.extend(self.rng.chance(80).then_some(grant));
        }
        let spec = json!({"parentRefs": [parent], "hostnames": hostnames, "rules": rules});
        objects.push(api_object(kind, namespace, name, spec));
        objects
    }

    fn api_rule(&mut self, is_grpc: bool, namespace: &str) -> Value {
        let count = self.rng.pick(&[0, 1, 1, 1, 1, 2]);
        let matches: Vec<_> = (0..count).map(|_| self.api_match(is_grpc)).collect();
        // Admission wants one prefix to replace.
        let has_one_prefix = matches!(&matches[..], [only] if only["path"]["type"] == "PathPrefix");
        let mut filters = Vec::from_iter(self.rng.chance(25).then(|| self.header_modifier()));
        let replacement = self.rng.pick(REPLACEMENTS);
        let path = match has_one_prefix && self.rng.chance(80) {
            true => json!({"type": "ReplacePrefixMatch", "replacePrefixMatch": replacement}),
            false => json!({"type": "ReplaceFullPath", "replaceFullPath": replacement}),
        };
        let mut backends = Some(self.backend_refs(namespace));
        match self.rng.between(0, 19) {
            0 => backends = None,
            _ if is_grpc => {}
            1 => {
                filters.push(
                    json!({"type": "RequestRedirect", "requestRedirect": {"scheme": "https"}}),
                );
                backends = None;
            }
            2..=7 => {
                let rewrite =
                    self.rng.with_some(json!({"path": path}), [(20, "hostname", json!(HOSTS[0]))]);
                filters.push(json!({"type": "URLRewrite", "urlRewrite": rewrite}));
            }
            _ => {}
        }
        for backend in backends.iter_mut().flatten() {
            backend["filters"] = json!(self.rng.chance(12).then(|| [self.header_modifier()]));
        }
        let some = |list: Vec<Value>| (!list.is_empty()).then_some(list);
        json!({"matches": some(matches), "filters": some(filters), "backendRefs": backends})
    }

    fn api_match(&mut self, is_grpc: bool) -> Value {
        let (name, value) = self.header();
        let header = match self.rng.chance(80) {
            true => json!([{"name": name, "value": value}]),
            false => json!([{"name": name, "type": "RegularExpression", "value": "a.*"}]),
        };
        if is_grpc {
            let [service, method] =
                [["admin", "shop.Cart"], ["admin", "api"]].map(|names| self.rng.pick(&names));
            let methods = [
                json!({"service": service}),
                json!({"method": method}),
                json!({"service": service, "method": method}),
            ];
            let method = self.rng.one(&methods).clone();
            return self.rng.with_some(json!({"method": method}), [(25, "headers", header)]);
        }
        let path = match (self.rng.between(0, 9), self.path()) {
            (0 | 1, path) => json!({"type": "Exact", "value": path}),
            (2, _) => json!({"type": "RegularExpression", "value": self.path_regex()}),
            (3, path) => {
                json!({"type": "PathPrefix", "value": format!("{}/", path.trim_end_matches('/'))})
            }
            (_, path) => json!({"type": "PathPrefix", "value": path}),
        };
        let options = [
            (20, "headers", header),
            (12, "method", json!(self.rng.pick(METHODS))),
            (10, "queryParams", json!([{"name": "v", "value": "1"}])),
        ];
        self.rng.with_some(json!({"path": path}), options)
    }

    fn header_modifier(&mut self) -> Value {
        let [set, add, remove] = [(); 3].map(|()| self.header());
        let options = [
            (55, "set", json!([{"name": set.0, "value": set.1}])),
            (40, "add", json!([{"name": add.0, "value": add.1}])),
            (35, "remove", json!([remove.0])),
        ];
        json!({"type": "RequestHeaderModifier", "requestHeaderModifier": self.rng.with_some(json!({}), options)})
    }

    fn backend_refs(&mut self, own: &str) -> Vec<Value> {
        let weights = self.rng.pick(&[
            &[None][..],
            &[None],
            &[None],
            &[None],
            &[None, None],
            &[Some(1), Some(0)],
        ]);
        let backend = |weight: &Option<u32>| {
            let (workload, port) = self.backend();
            if workload.kind == WorkloadKind::External {
                return json!({"group": "networking.istio.io", "kind": "Hostname", "name": port.host, "port": port.service_port, "weight": weight});
            }
            let name =
                port.host.split('.').next().filter(|_| self.rng.chance(96)).unwrap_or("missing");
            let namespace = Some(&workload.namespace).filter(|namespace| *namespace != own);
            json!({"name": name, "namespace": namespace, "port": port.service_port, "weight": weight})
        };
        weights.iter().map(backend).collect()
    }
}
