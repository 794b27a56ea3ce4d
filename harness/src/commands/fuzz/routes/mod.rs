//! Random routes, built from the seed requests so that those take some of them.

mod gateway_api;
mod requests;
mod virtual_services;

use serde_json::{Value, json};

use super::callable::{Callable, Target};
use super::names::{HEADER_VALUES, HOSTS, SEGMENTS};
use super::raw_case::object;
use super::rng::Rng;
use super::seed_request::SeedRequest;
use crate::mesh::{Workload, WorkloadKind};

/// The headers that routes match and edit, and that authorizers set.
pub(super) const EDITED_HEADERS: &[&str] = &["x-role", "x-role", "x-user"];
const PARAMETERS: &[&str] = &["v=1", "v=2&v=1", "v=", "w=1&v=12", "v"];
const REPLACEMENTS: &[&str] = &["/", "/", "/admin", "/api/", "/v1/admin"];
const SUBSETS: &[&str] = &["v1", "v2"];

/// Generates the routes of one case.
pub(super) struct RouteGenerator<'a> {
    pub rng: &'a mut Rng,
    pub callable: &'a Callable<'a>,
    pub seeds: &'a [SeedRequest<'a>],
    /// The case's objects so far.
    pub objects: &'a [Value],
}

impl<'a> RouteGenerator<'a> {
    pub fn objects(&mut self) -> Vec<Value> {
        let (mut objects, has_gateway) = (Vec::new(), !self.callable.gateways.is_empty());
        let api_gateway =
            self.objects.iter().find(|object| object["spec"]["gatewayClassName"] == "istio");
        for index in 0..self.rng.between(1, 4) {
            let name = format!("route-{index}");
            let for_gateway = has_gateway && self.rng.chance(75);
            match api_gateway {
                Some(gateway) if for_gateway => {
                    objects.extend(self.api_route(&name, Some(gateway)))
                }
                _ if !for_gateway && self.rng.chance(25) => {
                    objects.extend(self.api_route(&name, None))
                }
                _ => objects.extend(self.virtual_service(&name, for_gateway)),
            }
        }
        if self.rng.chance(60) {
            objects.push(self.subsets());
        }
        for object in &mut objects {
            let created = format!("2024-01-0{}T00:00:00Z", self.rng.between(1, 4));
            object["metadata"]["creationTimestamp"] = created.into();
        }
        objects
    }

    fn subsets(&mut self) -> Value {
        let ((workload, port), rng) = (self.backend(), &mut *self.rng);
        let subset = |name: &&str| {
            let subset =
                rng.with_some(json!({"name": name}), [(75, "labels", json!({"version": name}))]);
            let tls = json!({"tls": {"mode": rng.pick(&["DISABLE", "ISTIO_MUTUAL"])}});
            rng.with_some(subset, [(20, "trafficPolicy", tls)])
        };
        let spec =
            json!({"host": port.host, "subsets": Vec::from_iter(SUBSETS.iter().map(subset))});
        object("DestinationRule", namespace_of(workload), "subsets", spec)
    }

    fn seed(&mut self) -> &'a SeedRequest<'a> {
        self.rng.one(self.seeds)
    }

    /// Mostly one that a seed request is for, and seldom a gateway.
    fn backend(&mut self) -> Target<'a> {
        let mut target = self.seed().target;
        for _ in 0..3 {
            if target.0.kind == WorkloadKind::Gateway || self.rng.chance(15) {
                target = self.rng.pick(&self.callable.targets);
            }
        }
        target
    }

    fn namespace(&mut self) -> &'a str {
        namespace_of(self.rng.pick(&self.callable.targets).0)
    }

    /// A host by which a gateway may be called.
    fn public_host(&mut self) -> String {
        match self.rng.between(0, 9) {
            0..=3 => "*".into(),
            4 => "*.example.test".into(),
            5 => self.rng.pick(&HOSTS[..3]).into(),
            _ => self.seed().host.clone(),
        }
    }

    /// The start of a seed request's path, in whole segments.
    fn path(&mut self) -> String {
        let segments = &self.seed().segments;
        let mut kept = segments[..self.rng.between(0, segments.len())].to_vec();
        kept.extend(self.rng.chance(10).then(|| self.rng.pick(SEGMENTS)));
        format!("/{}", kept.join("/"))
    }

    fn path_regex(&mut self) -> String {
        let start = regex::escape(self.path().trim_end_matches('/')).replace(r"\~", "~");
        format!(
            "{start}{}",
            self.rng.pick(&["/.*", "(/.*)?", "/[^/]+", r"/\w+/?", ".*", "/(?i)ADMIN.*"])
        )
    }

    fn header(&mut self) -> (&'static str, &'static str) {
        (self.rng.pick(EDITED_HEADERS), self.rng.pick(HEADER_VALUES))
    }
}

/// An external host has none of its own.
fn namespace_of(workload: &Workload) -> &str {
    if workload.kind == WorkloadKind::External { "shop" } else { &workload.namespace }
}

/// `object` without the keys whose value is null, however deep.
fn without_nulls(mut object: Value) -> Value {
    match &mut object {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(|value| *value = without_nulls(value.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = without_nulls(item.take())),
        _ => {}
    }
    object
}
