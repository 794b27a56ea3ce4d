//! Groups probes by the connection that they need.

use std::collections::HashMap;
use std::ops::Range;

use crate::model::{Fault, Probe};
use crate::runtime::rig::{ConnectionEntry, RigBuilder, SkipSidecars};

/// Of filter chains as text, past which no more are loaded at once. Envoy needs thirty times as much.
const MAX_BYTES: usize = 4 << 20;

/// Probes that can share a connection.
pub(super) struct Group {
    pub entry: ConnectionEntry,
    /// Positions in the list of probes.
    pub probes: Vec<usize>,
}

/// Takes as many of the `unsent` positions as fit, and loads what their probes need into `rig`. The
/// groups are in the order of their first probes.
pub(super) fn groups(
    rig: &mut RigBuilder,
    probes: &[&Probe],
    unsent: &mut Range<usize>,
    skipping: SkipSidecars,
) -> Result<Vec<Group>, Fault> {
    rig.watch(probes);
    let mut groups: Vec<Group> = Vec::new();
    let (mut by_key, mut by_entry, mut previous) = (HashMap::new(), HashMap::new(), None);
    let (start, mut limit) = (unsent.start, None);
    for position in unsent.clone() {
        let probe = probes[position];
        if position > start && probes[position - 1].first_workload() != probe.first_workload() {
            // What the first workload needs, such as a gateway, the others may well need too.
            if rig.bytes > *limit.get_or_insert(MAX_BYTES.max(2 * rig.bytes)) {
                break;
            }
        }
        unsent.start = position + 1;
        // All that an entry depends on. A matrix mostly varies the rest.
        let key = (
            (&probe.from, &probe.call, &probe.to, &probe.via, &probe.host),
            (
                probe.protocol,
                probe.ip,
                probe.cert,
                &probe.authorizer,
                &probe.branch,
                &probe.watched,
            ),
        );
        let same = previous.filter(|(last, _)| *last == key).map(|(_, group)| group);
        let group = match same.or_else(|| by_key.get(&key).copied()) {
            Some(group) => group,
            None => {
                let entry = rig.entry(position, probe, skipping)?;
                let group = *by_entry.entry(entry).or_insert_with_key(|entry| {
                    groups.push(Group { entry: entry.clone(), probes: Vec::new() });
                    groups.len() - 1
                });
                *by_key.entry(key).or_insert(group)
            }
        };
        previous = Some((key, group));
        groups[group].probes.push(position);
    }
    Ok(groups)
}
