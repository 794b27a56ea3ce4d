//! Which ports to open for a case, and which of its probes to show on them.

use std::collections::{HashMap, HashSet};

use crate::check::PreparedCase;
use crate::model::{Fault, Probe, Protocol, Text};
use crate::plan::PlannedProbe;
use crate::runtime::SkipSidecars;
use crate::runtime::rig::{ConnectionEntry, RigBuilder};

/// Each probe can take two ports, and a process may be limited to 256 open files.
const MAX_SHOWN: usize = 100;

/// The ports, and the requests to suggest.
#[derive(Default)]
pub(super) struct ServedPorts<'c> {
    pub ports: Vec<ServedPort>,
    pub probes: Vec<ServedProbe<'c>>,
}

/// What one loopback port stands for.
#[derive(PartialEq)]
pub(crate) struct ServedPort {
    /// The caller whose sidecar is behind the port. If absent, the client certificate identifies
    /// the caller.
    pub(super) from: Option<Text>,
    pub(super) to: Text,
    pub(super) via: Option<Text>,
    pub(super) entry: ConnectionEntry,
}

/// One way to send a probe.
pub(super) struct ServedProbe<'c> {
    pub planned: &'c PlannedProbe,
    /// If it skips a sidecar that uses mTLS, the command has to do that handshake.
    pub entry: ConnectionEntry,
    /// A position in [`ServedPorts::ports`].
    pub port: usize,
}

impl<'c> ServedPorts<'c> {
    /// Loads what the `shown` probes need into a rig whose configs were made for them.
    pub fn load(shown: &[&'c PlannedProbe], rig: &mut RigBuilder) -> Result<Self, Fault> {
        let mut served = Self::default();
        let mut shown_by_hand = HashSet::new();
        for (position, planned) in shown.iter().enumerate() {
            let mut entry = |skipping| rig.entry(position, &planned.probe, skipping);
            let skipping_sidecar = entry(SkipSidecars::WherePossible)?;
            let mut through_sidecar = entry(SkipSidecars::ForServerOnly)?;
            // `openssl s_client` does one handshake, and takes text.
            let by_hand = skipping_sidecar.sidecar_tls().is_some()
                && skipping_sidecar.application_tls.is_none()
                && matches!(skipping_sidecar.protocol, Protocol::Http1 | Protocol::Tcp);
            // A probe that no working sidecar would send can only be sent this way.
            if by_hand && through_sidecar == skipping_sidecar {
                served.add(planned, skipping_sidecar);
                continue;
            }
            // curl cannot offer Istio's ALPN, so it goes through a real sidecar as applications do.
            if through_sidecar.sidecar_tls().is_some() {
                through_sidecar = entry(SkipSidecars::Never)?;
            }
            served.add(planned, through_sidecar);
            if by_hand && shown_by_hand.insert(skipping_sidecar.clone()) {
                served.add(planned, skipping_sidecar);
            }
        }
        Ok(served)
    }

    fn add(&mut self, planned: &'c PlannedProbe, entry: ConnectionEntry) {
        let Probe { from, to, via, .. } = &planned.probe;
        let has_sidecar = from.identity.is_some() && entry.skipped_sidecar.is_none();
        let port = ServedPort {
            from: has_sidecar.then(|| from.name.clone()),
            to: to.name.clone(),
            via: via.as_ref().map(|via| via.name.clone()),
            // The listener that a port leads to does not depend on what the caller does itself.
            entry: ConnectionEntry {
                skipped_sidecar: None,
                application_tls: None,
                protocol: Protocol::Tcp,
                ..entry.clone()
            },
        };
        let position = self.ports.iter().position(|known| *known == port).unwrap_or_else(|| {
            self.ports.push(port);
            self.ports.len() - 1
        });
        self.probes.push(ServedProbe { planned, entry, port: position });
    }
}

/// The probes to show, in the case's order. Every pair of caller and target gets one before any
/// gets two.
pub(super) fn choose(case: &PreparedCase) -> Vec<&PlannedProbe> {
    let mut counts = HashMap::new();
    let ranked = case.plan.probes.iter().enumerate().map(|(index, planned)| {
        let Probe { from, to, via, .. } = &planned.probe;
        (*counts.entry((from, to, via)).and_modify(|count| *count += 1).or_insert(0), index)
    });
    let mut ranked: Vec<(usize, usize)> = ranked.collect();
    ranked.sort_unstable();
    ranked.truncate(MAX_SHOWN);
    ranked.sort_unstable_by_key(|(_, index)| *index);
    ranked.into_iter().map(|(_, index)| &case.plan.probes[index]).collect()
}
