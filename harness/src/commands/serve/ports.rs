//! Which ports to open for a case, and which of its probes to show on them.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};

use crate::check::PreparedCase;
use crate::mesh::{Route, Routes, Sidecars, UpstreamTls};
use crate::model::{Probe, Protocol, Text};
use crate::plan::PlannedProbe;

/// Each can take two ports, and a process may have as few as 256 open files.
const MAX_SHOWN: usize = 100;

/// The ports, and the requests to suggest.
#[derive(Default)]
pub(super) struct ServedPorts<'s> {
    /// Without an index: no list of probes goes with them.
    pub routes: Routes,
    pub entrances: Vec<ServedPort>,
    pub items: Vec<ServedProbe<'s>>,
    pub left_out: usize,
}

/// What one loopback port stands for.
#[derive(PartialEq)]
pub(crate) struct ServedPort {
    /// The caller whose sidecar is behind the port. With none, the certificate tells who calls.
    pub(super) from: Option<Text>,
    pub(super) to: Text,
    pub(super) via: Option<Text>,
    pub(super) route: usize,
    /// The source and the destination that Envoy sees.
    pub(super) addresses: (IpAddr, SocketAddr),
}

/// One way to send a probe.
pub(super) struct ServedProbe<'s> {
    pub planned: &'s PlannedProbe,
    /// If its sidecar is played and dials with mTLS, the command has to do that handshake.
    pub route: usize,
    pub entrance: usize,
}

impl<'s> ServedPorts<'s> {
    pub fn of(subject: &'s PreparedCase) -> Self {
        let shown = choose(subject);
        let mut served =
            Self { left_out: subject.plan.probes.len() - shown.len(), ..Self::default() };
        let mut shown_by_hand = HashSet::new();
        for planned in shown {
            let route = |sidecars| subject.mesh.route(&planned.probe, sidecars);
            let (short, mut full) = (route(Sidecars::WhereNeeded), route(Sidecars::Always));
            // `openssl s_client` does one handshake, and takes text.
            let by_hand = own_handshake(&short).is_some()
                && short.app_tls.is_none()
                && matches!(short.protocol, Protocol::Http1 | Protocol::Tcp);
            // A probe that no healthy sidecar would send has no other form.
            if by_hand && full == short {
                served.add(planned, short);
                continue;
            }
            // curl cannot offer Istio's ALPN, so it goes through a real sidecar as applications do.
            if own_handshake(&full).is_some() {
                full.sidecar.iter_mut().for_each(|sidecar| sidecar.sidecar_skipped = false);
            }
            served.add(planned, full);
            if by_hand && shown_by_hand.insert(short.clone()) {
                served.add(planned, short);
            }
        }
        served
    }

    fn add(&mut self, planned: &'s PlannedProbe, route: Route) {
        let probe = &planned.probe;
        let addresses = (probe.ip, route.first_stop().address);
        let real_sidecar = route.sidecar.as_ref().filter(|sidecar| !sidecar.sidecar_skipped);
        let from = real_sidecar.map(|_| probe.from.name.clone());
        // The listeners that a port leads to do not depend on what the caller does itself.
        let behind = Route {
            sidecar: real_sidecar.cloned(),
            protocol: if from.is_some() || probe.via.is_some() {
                route.protocol
            } else {
                Protocol::Tcp
            },
            app_tls: None,
            ..route.clone()
        };
        let entrance = ServedPort {
            from,
            to: probe.to.name.clone(),
            via: probe.via.as_ref().map(|via| via.name.clone()),
            route: place(&mut self.routes.distinct, behind),
            addresses,
        };
        let (route, entrance) =
            (place(&mut self.routes.distinct, route), place(&mut self.entrances, entrance));
        self.items.push(ServedProbe { planned, route, entrance });
    }
}

/// The mTLS that the caller has to do itself, because no listener stands for its sidecar.
pub(super) fn own_handshake(route: &Route) -> Option<&UpstreamTls> {
    let dial =
        &route.sidecar.as_ref().filter(|sidecar| sidecar.sidecar_skipped)?.known.as_ref()?.dial;
    matches!(dial, UpstreamTls::Mesh { .. }).then_some(dial)
}

fn place<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|it| *it == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

/// In the case's order. Every pair of caller and target gets one before any gets two.
fn choose(subject: &PreparedCase) -> Vec<&PlannedProbe> {
    let mut counts = HashMap::new();
    let ranked = subject.plan.probes.iter().enumerate().map(|(index, planned)| {
        let Probe { from, to, via, .. } = &planned.probe;
        (*counts.entry((from, to, via)).and_modify(|count| *count += 1).or_insert(0), index)
    });
    let mut ranked: Vec<(usize, usize)> = ranked.collect();
    ranked.sort_unstable();
    ranked.truncate(MAX_SHOWN);
    ranked.sort_unstable_by_key(|(_, index)| *index);
    ranked.into_iter().map(|(_, index)| &subject.plan.probes[index]).collect()
}
