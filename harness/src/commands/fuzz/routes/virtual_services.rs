//! Random VirtualServices, and their delegates.

use serde_json::{Value, json};

use super::{REPLACEMENTS, RouteGenerator, SUBSETS, namespace_of, without_nulls};
use crate::commands::fuzz::names::{GROUPS, HOSTS, METHODS};
use crate::commands::fuzz::raw_case::object;
use crate::mesh::WorkloadKind;

/// Where a rule is used.
#[derive(Clone, Copy)]
struct Place<'a> {
    namespace: &'a str,
    /// Only there may it read a claim.
    is_at_gateways_only: bool,
}

impl<'a> RouteGenerator<'a> {
    pub(super) fn virtual_service(&mut self, name: &str, for_gateway: bool) -> Vec<Value> {
        let (workload, port) = self.backend();
        let namespace = if self.rng.chance(60) { namespace_of(workload) } else { self.namespace() };
        let for_sidecars = !for_gateway || self.rng.chance(15);
        let host = match self.rng.between(0, 9) {
            _ if !for_sidecars => self.public_host(),
            0 => self.rng.pick(&HOSTS[..3]).into(),
            1 => format!("*.{}", port.host.split_once('.').map_or("test", |parts| parts.1)),
            2 if workload.kind != WorkloadKind::External => port.host.split('.').take(1).collect(),
            _ => port.host.to_string(),
        };
        let mut gateways = if for_gateway { self.gateway_names(namespace) } else { Vec::new() };
        gateways
            .extend((for_sidecars && (for_gateway || self.rng.chance(20))).then(|| "mesh".into()));
        let place = Place { namespace, is_at_gateways_only: !for_sidecars };

        let (mut objects, mut http) = (Vec::new(), self.http_rules(place));
        if self.rng.chance(12) {
            let (name, namespace) = (format!("{name}-delegate"), self.namespace());
            let place = Place { namespace, is_at_gateways_only: false };
            objects.push(object(
                "VirtualService",
                namespace,
                &name,
                json!({"http": self.http_rules(place)}),
            ));
            let matches = self.rng.chance(70).then(|| [json!({"uri": {"prefix": self.path()}})]);
            let headers = self.rng.chance(25).then(|| self.header_edits());
            let root = json!({"match": matches, "headers": headers, "delegate": {"name": name, "namespace": namespace}});
            http.insert(self.rng.between(0, http.len() - 1), root);
        }
        let tcp = self.rng.chance(45).then(|| self.stream_rules(place, None));
        // Admission wants each server name to be one of the hosts, and in full.
        let has_tls = (host == "*" || host.contains('.')) && self.rng.chance(45);
        let tls = has_tls.then(|| self.stream_rules(place, Some(&host)));
        let export_to = self.rng.chance(12).then(|| [self.rng.pick(&[".", "*", "shop"])]);
        let spec = json!({
            "hosts": [host],
            "gateways": (!gateways.is_empty()).then_some(gateways),
            "exportTo": export_to,
            "http": (tcp.is_none() || self.rng.chance(80)).then_some(http),
            "tls": tls,
            "tcp": tcp,
        });
        objects.push(object("VirtualService", namespace, name, spec));
        objects.into_iter().map(without_nulls).collect()
    }

    /// Some of Istio's Gateways, or the one that a declared gateway has.
    fn gateway_names(&mut self, own: &str) -> Vec<String> {
        let written = self.objects.iter().filter(|object| object["spec"]["servers"].is_array());
        let text =
            |object: &'a Value, key: &str| object["metadata"][key].as_str().unwrap_or_default();
        let mut all: Vec<_> =
            written.map(|one| (text(one, "namespace"), text(one, "name"))).collect();
        let declared = self.callable.gateways.first().filter(|_| all.is_empty());
        all.extend(declared.map(|(gateway, _)| (&*gateway.namespace, &*gateway.name)));
        let (kept, mut names) = (self.rng.between(0, all.len() - 1), Vec::new());
        for (index, (namespace, name)) in all.into_iter().enumerate() {
            if index == kept || self.rng.chance(70) {
                let is_short = namespace == own && self.rng.chance(50);
                names.push(if is_short { name.into() } else { format!("{namespace}/{name}") });
            }
        }
        names
    }

    fn http_rules(&mut self, place: Place) -> Vec<Value> {
        let count = self.rng.between(1, 4);
        let rule = |index| {
            let has_matches = self.rng.chance(if index + 1 == count { 45 } else { 95 });
            self.http_rule(place, has_matches)
        };
        (0..count).map(rule).collect()
    }

    fn http_rule(&mut self, place: Place, has_matches: bool) -> Value {
        let matches = Vec::from_iter((0..self.rng.between(1, 2)).map(|_| self.http_match(place)));
        let mut rule = json!({"match": has_matches.then_some(matches)});
        if self.rng.chance(10) {
            let origin = self
                .rng
                .one(&[
                    json!({"exact": "https://example.test"}),
                    json!({"prefix": "https://a"}),
                    json!({"regex": ".*"}),
                ])
                .clone();
            let others = self.rng.chance(40).then(|| self.rng.pick(&["FORWARD", "IGNORE"]));
            rule["corsPolicy"] = json!({"allowOrigins": [origin], "unmatchedPreflights": others});
        }
        match self.rng.between(0, 19) {
            0 => {
                rule["redirect"] =
                    self.rng.with_some(json!({"uri": "/moved"}), [(50, "redirectCode", json!(307))])
            }
            1 => rule["directResponse"] = json!({"status": self.rng.pick(&[200, 403, 404, 503])}),
            _ => self.forward(&mut rule, place),
        }
        rule
    }

    fn forward(&mut self, rule: &mut Value, place: Place) {
        let mut destinations = self.destinations(place);
        for destination in &mut destinations {
            destination["headers"] = json!(self.rng.chance(15).then(|| self.header_edits()));
        }
        rule["route"] = destinations.into();
        rule["headers"] = json!(self.rng.chance(25).then(|| self.header_edits()));
        let uri = json!({"uri": self.rng.pick(REPLACEMENTS)});
        let (expression, substitution) =
            self.rng.pick(&[("^/[^/]+(/.*)$", r"\1"), ("admin", "api"), ("^/(.*)$", r"/v1/\1")]);
        rule["rewrite"] = match self.rng.between(0, 19) {
            0..=4 => self.rng.with_some(uri, [(15, "authority", json!(HOSTS[0]))]),
            5 => json!({"uriRegexRewrite": {"match": expression, "rewrite": substitution}}),
            6 => json!({"authority": self.rng.pick(HOSTS)}),
            _ => Value::Null,
        };
        let abort = self
            .rng
            .one(&[json!({"httpStatus": 418}), json!({"grpcStatus": "UNAVAILABLE"})])
            .clone();
        let abort = self.rng.with_some(abort, [(80, "percentage", json!({"value": 100}))]);
        // Admission lets only one of the two set the Host.
        if rule["rewrite"]["authority"].is_null() && self.rng.chance(3) {
            rule["headers"]["request"]["set"]["host"] = self.rng.pick(HOSTS).into();
        }
        let mirror = self.destination(place);
        let options = [
            (4, "fault", json!({"abort": abort})),
            (5, "mirror", mirror),
            (5, "retries", json!({"attempts": 2, "retryOn": "5xx,retriable-4xx"})),
            (3, "timeout", json!("30s")),
        ];
        *rule = self.rng.with_some(rule.take(), options);
    }

    fn http_match(&mut self, place: Place) -> Value {
        let path = self.path();
        let uri = match self.rng.between(0, 9) {
            0 => Value::Null,
            1 | 2 => json!({"exact": path}),
            3 => json!({"regex": self.path_regex()}),
            4 => json!({"prefix": format!("{}/", path.trim_end_matches('/'))}),
            5 => json!({"prefix": format!("/{}", self.rng.cut(&path[1..]).0)}),
            _ => json!({"prefix": path}),
        };
        let claim = json!({"@request.auth.claims.groups": {"exact": self.rng.pick(GROUPS)}});
        let claims = if place.is_at_gateways_only { 6 } else { 0 };
        let parameter = self
            .rng
            .one(&[json!({"exact": "1"}), json!({"prefix": "1"}), json!({"regex": "[0-9]*"})])
            .clone();
        let caller = self.rng.pick(&self.callable.callers);
        let options = [
            (if uri.is_null() { 100 } else { 18 }, "headers", self.header_match()),
            (claims, "headers", claim.clone()),
            (8, "withoutHeaders", self.header_match()),
            (claims / 2, "withoutHeaders", claim),
            (8, "ignoreUriCase", json!(true)),
            (10, "method", json!({"exact": self.rng.pick(METHODS)})),
            (5, "authority", json!({"prefix": self.rng.pick(&["shop", "orders", "www"])})),
            (3, "scheme", json!({"exact": self.rng.pick(&["http", "https"])})),
            (8, "queryParams", json!({"v": parameter})),
            (6, "port", json!(self.rng.pick(&self.callable.targets).1.service_port)),
            (5, "sourceLabels", json!({"app": caller.labels.get("app")})),
            (4, "sourceNamespace", json!(caller.namespace)),
        ];
        self.rng.with_some(json!({"uri": uri}), options)
    }

    fn header_match(&mut self) -> Value {
        let (name, value) = self.header();
        let kinds = [
            json!({"exact": value}),
            json!({"prefix": &value[..1]}),
            json!({"regex": "a.*"}),
            json!({}),
        ];
        json!({name: self.rng.one(&kinds)})
    }

    fn header_edits(&mut self) -> Value {
        let [set, add, remove] = [(); 3].map(|()| self.header());
        let options = [
            (50, "set", json!({set.0: set.1})),
            (40, "add", json!({add.0: add.1})),
            (35, "remove", json!([self.rng.pick(&[remove.0, remove.0, "authorization"])])),
        ];
        json!({"request": self.rng.with_some(json!({}), options)})
    }

    fn stream_rules(&mut self, place: Place, server_name: Option<&str>) -> Vec<Value> {
        let rule = |_| {
            let port =
                self.rng.chance(35).then(|| self.rng.pick(&self.callable.targets).1.service_port);
            let name = server_name.map(|name| match self.rng.chance(50) {
                true => [name.replace("*.", "www.").replace('*', HOSTS[0])],
                false => [name.to_owned()],
            });
            let caller =
                self.rng.chance(8).then(|| &self.rng.pick(&self.callable.callers).namespace);
            let has_match = port.is_some() || name.is_some() || caller.is_some();
            let matches = [json!({"port": port, "sniHosts": name, "sourceNamespace": caller})];
            json!({"match": has_match.then_some(matches), "route": self.destinations(place)})
        };
        (0..2).map(rule).collect::<Vec<_>>().split_off(self.rng.between(0, 1))
    }

    fn destinations(&mut self, place: Place) -> Vec<Value> {
        let weights =
            self.rng.pick(&[&[][..], &[], &[], &[], &[], &[], &[90, 10], &[100, 0], &[1, 1]]);
        if weights.is_empty() {
            return vec![json!({"destination": self.destination(place)})];
        }
        weights
            .iter()
            .map(|weight| json!({"destination": self.destination(place), "weight": weight}))
            .collect()
    }

    fn destination(&mut self, place: Place) -> Value {
        let (workload, port) = self.backend();
        let is_near =
            workload.kind != WorkloadKind::External && workload.namespace == place.namespace;
        let host = match self.rng.between(0, 29) {
            0 => "missing",
            1..=9 if is_near => port.host.split('.').next().unwrap_or_default(),
            _ => &port.host,
        };
        let options = [
            (75, "port", json!({"number": port.service_port})),
            (12, "subset", json!(self.rng.pick(SUBSETS))),
        ];
        self.rng.with_some(json!({"host": host}), options)
    }
}
