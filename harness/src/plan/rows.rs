//! Who sends a matrix's requests: each value of `from`, with `anyone` spelt out.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::net::IpAddr;
use std::sync::Arc;

use super::callers::{ANYONE, CallerName, Callers, caller_of, check_can_call, unmeshed};
use super::columns::Column;
use super::sources::{Source, Sources};
use super::{MAX_PROBES, Messages};
use crate::input::case::Matrix;
use crate::mesh::{Workload, WorkloadKind};
use crate::model::source::Spanned;
use crate::model::{Assumption, Caller, Identity, Note, Text, WorkloadId};

/// One row of a matrix.
#[derive(Clone)]
pub(super) struct CallerRow {
    pub caller: Arc<Caller>,
    /// In place of the caller's own address.
    pub ip: Option<IpAddr>,
    /// The positions of the columns that it calls, if it does not call them all.
    pub columns: Option<Arc<[usize]>>,
}

impl From<Caller> for CallerRow {
    fn from(caller: Caller) -> Self {
        Self { caller: Arc::new(caller), ip: None, columns: None }
    }
}

/// Makes the rows of one case's matrices.
pub(super) struct Rows<'a> {
    callers: &'a Callers<'a>,
    matrices: &'a [Matrix],
    anyone: OnceCell<Anyone<'a>>,
}

/// The part of `anyone` that is the same for every target.
struct Anyone<'a> {
    /// The workloads, then the accounts that the case names and that have no pods.
    known: Vec<CallerRow>,
    /// The identities of the `known`.
    identities: HashSet<Identity>,
    /// From a namespace that neither the input nor the case knows.
    stranger: Identity,
    sources: Sources<'a>,
}

/// By identity and address, the positions of the columns that a caller is added for.
type AddedCallers = BTreeMap<(Option<IpAddr>, Option<Identity>), Vec<usize>>;

impl<'a> Rows<'a> {
    pub fn new(callers: &'a Callers<'a>, matrices: &'a [Matrix]) -> Self {
        Self { callers, matrices, anyone: OnceCell::new() }
    }

    pub fn of(
        &self,
        matrix: &Matrix,
        columns: &[Column],
        messages: &mut Messages,
    ) -> Vec<CallerRow> {
        let apart = self.callers.excepted_workloads(matrix);
        let (mut rows, mut without_sidecar) = (Vec::new(), Vec::new());
        for name in &matrix.keys.from {
            if rows.len() > MAX_PROBES {
                break;
            }
            if &*name.value == ANYONE {
                let anyone = self.anyone.get_or_init(|| self.gather(name, messages));
                rows.extend(self.anyone_rows(anyone, matrix, columns, &apart));
                continue;
            }
            for caller in messages.keep(self.callers.resolve(name, &apart)).into_iter().flatten() {
                if caller.identity.is_none() && caller.name.contains('/') {
                    without_sidecar.push(caller.name.clone());
                }
                rows.push(caller.into());
            }
        }
        if !without_sidecar.is_empty() {
            messages.assume(Note::about(Assumption::AccountWithoutSidecar, without_sidecar));
        }
        rows
    }

    fn anyone_rows(
        &self,
        anyone: &Anyone,
        matrix: &Matrix,
        columns: &[Column],
        apart: &HashSet<WorkloadId>,
    ) -> Vec<CallerRow> {
        let mut rows = anyone.known.clone();
        for ((ip, identity), positions) in self.added_callers(anyone, matrix, columns) {
            let callers =
                identity.map_or_else(|| vec![unmeshed()], |identity| self.having(&identity, apart));
            let columns = Some(Arc::from(positions));
            let row = |caller: Caller| CallerRow { ip, columns: columns.clone(), ..caller.into() };
            rows.extend(callers.into_iter().map(row));
        }
        let outsiders = self.having(&anyone.stranger, apart).into_iter().chain([unmeshed()]);
        rows.extend(outsiders.map(CallerRow::from));
        rows
    }

    /// The callers that only some columns get: the `default` account of the target's namespace,
    /// and those that the policies of the gateway and the target name.
    fn added_callers(&self, anyone: &Anyone, matrix: &Matrix, columns: &[Column]) -> AddedCallers {
        let mesh = self.callers.mesh;
        let (mut added, mut cells) = (AddedCallers::new(), 0);
        for (position, column) in columns.iter().enumerate() {
            let mut add = |ip: Option<IpAddr>, identity: Option<&Identity>| {
                let is_new = |identity| !anyone.identities.contains(identity);
                if ip.is_some() || identity.is_some_and(is_new) {
                    let positions = added.entry((ip, identity.cloned())).or_default();
                    if positions.last() != Some(&position) {
                        positions.push(position);
                        cells += 1;
                    }
                }
            };
            let namespace = mesh[column.to.workload].namespace.as_str().into();
            let default =
                Identity { namespace, account: "default".into(), ..anyone.stranger.clone() };
            if self.callers.pods_of(&default).is_empty() {
                add(None, Some(&default));
            }
            // Only a caller from an ambient namespace meets a waypoint.
            if mesh.waypoints_in_front_of(column.to.workload).next().is_some() {
                for namespace in &mesh.ambient.namespaces {
                    add(
                        None,
                        Some(&Identity {
                            namespace: namespace.as_str().into(),
                            ..anyone.stranger.clone()
                        }),
                    );
                }
            }

            let hops = || mesh.on_the_way(column.via.as_ref(), &column.to);
            // A connection cannot join an IPv4 address to an IPv6 one.
            let can_connect = |source: IpAddr| {
                hops().filter_map(|hop| hop.ip).all(|own| own.is_ipv4() == source.is_ipv4())
            };
            let waypoints = mesh.waypoints_in_front_of(column.to.workload);
            let policies = hops().chain(waypoints).flat_map(|hop| &hop.policies);
            let of_network = anyone
                .sources
                .of_network_policies(&mesh[column.via.as_ref().unwrap_or(&column.to).workload]);
            for Source { identity, ip } in
                policies.flat_map(|policy| anyone.sources.of(policy)).chain(&of_network)
            {
                let ip = ip.filter(|ip| matrix.keys.ip.is_empty() && can_connect(*ip));
                match identity {
                    Some(identity) => add(ip, Some(identity)),
                    // STRICT refuses the one, and a DENY of identities stops the other.
                    None if ip.is_some() => {
                        add(ip, Some(&anyone.stranger));
                        add(ip, None);
                        if mesh.waypoints_in_front_of(column.to.workload).next().is_some() {
                            let namespace = mesh.ambient.namespaces.iter().min();
                            namespace.into_iter().for_each(|name| {
                                add(
                                    ip,
                                    Some(&Identity {
                                        namespace: name.as_str().into(),
                                        ..anyone.stranger.clone()
                                    }),
                                )
                            });
                        }
                    }
                    None => {}
                }
            }
            // The matrix is then refused for its size.
            if cells > MAX_PROBES {
                break;
            }
        }
        added
    }

    /// The callers that present an identity: its pods that have a proxy, or else a made-up one.
    fn having(&self, identity: &Identity, apart: &HashSet<WorkloadId>) -> Vec<Caller> {
        let name: Text = match *identity.trust_domain == self.callers.mesh.config.trust_domain {
            true => format!("{}/{}", identity.namespace, identity.account).into(),
            false => identity.to_string().into(),
        };
        let mut callers = self.callers.of_account(identity, &name, apart);
        callers.retain(|caller| caller.identity.is_some());
        if callers.is_empty() {
            callers.push(Caller { name, identity: Some(identity.clone()), workload: None });
        }
        callers
    }

    /// `name` is where the case first writes `anyone`.
    fn gather(&self, name: &Spanned<Text>, messages: &mut Messages) -> Anyone<'a> {
        let mesh = self.callers.mesh;
        let (usable, unsupported): (Vec<&Workload>, Vec<_>) = (mesh.workloads.iter())
            .filter(|workload| workload.runs_an_application())
            .partition(|workload| workload.unsupported.is_none());
        let (mixed, others): (Vec<&Workload>, Vec<_>) =
            unsupported.into_iter().partition(|workload| workload.has_mixed_pods());
        messages.errors.extend(mixed.iter().filter_map(|pod| check_can_call(pod, name).err()));
        if !others.is_empty() {
            let names = others.iter().map(|workload| &workload.short_name);
            messages.assume(Note::about(Assumption::AnyoneLeavesOut, names));
        }
        let mut known: Vec<_> = usable.into_iter().map(caller_of).collect();
        let mut identities: HashSet<_> =
            known.iter().filter_map(|caller| caller.identity.clone()).collect();

        let waypoints = mesh.workloads.iter().filter(|pod| pod.kind == WorkloadKind::Waypoint);
        let of_waypoints = Vec::from_iter(waypoints.map(|waypoint| waypoint.identity.clone()));
        let written = self.matrices.iter().flat_map(|matrix| {
            let excepted = matrix.except.iter().flat_map(|entry| &entry.keys.from);
            matrix.keys.from.iter().chain(excepted)
        });
        // A name that is no caller is reported by the entry that holds it.
        for name in written.filter(|name| name.contains('/')) {
            if let Ok(CallerName::Account(identity)) = self.callers.parse(name)
                && self.callers.pods_of(&identity).is_empty()
                && identities.insert(identity.clone())
            {
                known.extend(self.callers.of_account(&identity, name, &HashSet::new()));
            }
        }

        let taken: HashSet<&str> = (mesh.workloads.iter().map(|workload| &*workload.namespace))
            .chain(mesh.policies.iter().map(|policy| &*policy.meta.namespace))
            .chain(identities.iter().map(|identity| &*identity.namespace))
            .collect();
        let stranger = Identity {
            trust_domain: mesh.config.trust_domain.as_str().into(),
            namespace: unused_name(&taken).into(),
            account: STRANGER.into(),
        };
        identities.extend(of_waypoints.into_iter().chain([stranger.clone()]));
        let known = known.into_iter().map(CallerRow::from).collect();
        Anyone { known, identities, stranger, sources: Sources::new(mesh) }
    }
}

const STRANGER: &str = "stranger";

/// A name for a namespace or an account that nobody has.
pub(super) fn unused_name(taken: &HashSet<&str>) -> String {
    let mut name = STRANGER.to_owned();
    while taken.contains(name.as_str()) {
        name.push_str("-x");
    }
    name
}
