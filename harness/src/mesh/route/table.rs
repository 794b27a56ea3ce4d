//! The routes of many probes, each worked out once.

use std::collections::HashMap;

use super::caller::{may_be_malformed, rewrites_headers};
use super::{Route, Sidecars};
use crate::mesh::Mesh;
use crate::model::Probe;

/// The distinct routes of a list of probes.
#[derive(Debug, Default)]
pub(crate) struct Routes {
    pub distinct: Vec<Route>,
    /// For each probe, its place in `distinct`.
    pub index: Vec<usize>,
}

impl Routes {
    pub fn new(mesh: &Mesh, probes: &[&Probe], sidecars: Sidecars) -> Self {
        let mut routes = Self::default();
        let mut places = HashMap::new();
        let mut by_key = HashMap::new();
        let mut previous = None;
        for probe in probes {
            // All that `Mesh::route` reads of a probe.
            let key = (
                (&probe.from, &probe.to, &probe.via, probe.direct, probe.ip.is_ipv4()),
                (probe.protocol, &probe.host, &probe.sni, probe.cert, probe.authorizer),
                (may_be_malformed(probe), rewrites_headers(probe)),
            );
            let place = match previous {
                Some((same, place)) if same == key => place,
                _ => *by_key.entry(key).or_insert_with(|| {
                    *places.entry(mesh.route(probe, sidecars)).or_insert_with_key(|route| {
                        routes.distinct.push(route.clone());
                        routes.distinct.len() - 1
                    })
                }),
            };
            previous = Some((key, place));
            routes.index.push(place);
        }
        routes
    }

    /// The route of the probe at that position.
    pub fn of(&self, probe: usize) -> &Route {
        &self.distinct[self.index[probe]]
    }
}
