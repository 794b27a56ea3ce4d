//! The classes of callers: the workloads, every other identity, and no identity.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use super::rule_table::RuleTable;
use super::strings::{Chars, Glob, Signature, Strings};
use super::{MeshVersion, WorkloadPair};
use crate::input::objects::Labels;
use crate::mesh::{Mesh, Workload, WorkloadKind};
use crate::model::{Caller, Identity, Text};
use crate::plan::caller_of;
use crate::predict::ValueMatcher;

const STRANGER: &str = "stranger";

/// One caller, as each side has it.
#[derive(Debug, PartialEq)]
pub(crate) struct CallerPair {
    pub callers: [Option<Arc<Caller>>; 2],
    /// Whether it is only on one side, or connects differently on the two.
    pub has_changed: bool,
    habits: [Option<OutboundSettings>; 2],
}

impl CallerPair {
    /// Whether it is the caller with no sidecar, or the one that nothing names.
    pub fn is_outsider(&self) -> bool {
        let is_unnamed =
            |it: &Identity| [&it.namespace, &it.account].iter().all(|it| &***it == STRANGER);
        let mut callers = self.callers.iter().flatten();
        callers.all(|it| it.workload.is_none() && it.identity.as_ref().is_none_or(is_unnamed))
    }
}

/// All but its identity that decides how a caller connects.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct OutboundSettings {
    kind: WorkloadKind,
    ip: Option<IpAddr>,
    /// The `Sidecar` resource and the DestinationRules that select it by its labels.
    selected_by: Vec<Text>,
}

impl OutboundSettings {
    fn of(mesh: &Mesh, workload: &Workload) -> Self {
        let Workload { kind, ip, namespace, labels, .. } = workload;
        let selects = |wanted: &Labels| crate::input::objects::selects(wanted, labels);
        let rules = mesh.destination_rules.iter().filter(|rule| {
            rule.workload_selector.as_ref().is_some_and(selects)
                && rule.meta.namespace == *namespace
        });
        let sidecar = mesh.sidecar_of(namespace, labels).map(|it| &it.meta);
        let metas = sidecar.into_iter().chain(rules.map(|rule| &rule.meta));
        Self { kind: *kind, ip: *ip, selected_by: metas.map(|meta| meta.id.clone()).collect() }
    }
}

/// The workloads that can call.
pub(crate) fn caller_pairs(sides: &[MeshVersion], twins: &[WorkloadPair]) -> Vec<Arc<CallerPair>> {
    let sender = |twin: &WorkloadPair| {
        let (mut callers, mut habits) = ([None, None], [None, None]);
        for side in sides {
            let can_call =
                |it: &&Workload| it.kind != WorkloadKind::External && it.unsupported.is_none();
            let workload = side.workload(*twin).filter(can_call);
            callers[side.index] = workload.map(|it| Arc::new(caller_of(it)));
            habits[side.index] = workload.map(|it| OutboundSettings::of(side.mesh, it));
        }
        let [old, new] = callers.each_ref().map(|it| it.as_ref().map(|it| &it.identity));
        let has_changed = sides.len() > 1 && (old != new || habits[0] != habits[1]);
        (old.or(new).is_some()).then(|| Arc::new(CallerPair { callers, has_changed, habits }))
    };
    twins.iter().filter_map(sender).collect()
}

/// Callers that nothing on the way to one workload tells apart.
pub(super) type Class = Vec<Arc<CallerPair>>;

/// With `others`, also the callers that are no workload.
pub(super) fn classes(
    sides: &[MeshVersion],
    table: &RuleTable,
    (workloads, others): (&[Arc<CallerPair>], bool),
    doubts: &mut BTreeSet<String>,
) -> Vec<Class> {
    let domains: BTreeSet<_> = sides.iter().flat_map(|it| it.mesh.trusted_domains()).collect();
    let tests = questions(sides, table, &domains);
    let any_name = || Glob::default().some(Chars::Name);
    let in_domain = |glob: Glob| glob.text("/ns/").some(Chars::Name).text("/sa/").some(Chars::Name);
    let anyone = Strings::new(&[in_domain(any_name())], &tests);

    let mut all = workloads.to_vec();
    if others {
        let home = &sides[sides.len() - 1].mesh.config.trust_domain;
        let mut namespaces = vec![STRANGER];
        namespaces.extend(table.posts.iter().map(|post| &*post.workload.namespace));
        namespaces.extend(table.atoms.iter().flat_map(|it| it.tests()).filter_map(named_namespace));
        let wanted = namespaces.iter().map(|it| format!("{home}/ns/{it}/sa/{STRANGER}"));
        // A sidecar refuses the handshake of every foreign domain alike. A gateway takes any.
        let foreign = format!("foreign.example/ns/{STRANGER}/sa/{STRANGER}");
        let samples = if table.posts.iter().any(|post| post.workload.kind == WorkloadKind::Gateway)
        {
            anyone.samples(wanted.chain([foreign]))
        } else {
            let shape: Vec<_> = domains.iter().map(|it| in_domain(Glob::exact(it))).collect();
            let mut samples = Strings::new(&shape, &tests).samples(wanted);
            samples.distinct.push(foreign);
            samples
        };
        if !samples.complete {
            doubts.insert("the patterns for identities combine in too many ways".into());
        }
        let mut accounts = samples.distinct.iter().flat_map(|it| accounts(sides, it));
        all.extend(accounts.next());
        all.push(outsider(sides, |_| Caller {
            name: "unmeshed".into(),
            identity: None,
            workload: None,
        }));
        all.extend(accounts);
    }
    if sides.iter().any(|it| it.mesh.config.trust_domain != sides[0].mesh.config.trust_domain) {
        doubts.insert("the trust domain changes, and callers may move to it or stay".into());
    }

    let (mut classes, mut places) = (Vec::<Class>::new(), HashMap::new());
    for sender in all {
        // What has no signature is no SPIFFE ID, and is a class of its own.
        let sign = |it: &Identity| anyone.signature(&it.to_string()).ok_or_else(|| it.clone());
        let identities: [Option<Option<Result<Signature, _>>>; 2] = sender
            .callers
            .each_ref()
            .map(|it| it.as_ref().map(|it| it.identity.as_ref().map(sign)));
        let key = (identities, sender.habits.clone(), sender.has_changed);
        let place = *places.entry(key).or_insert_with(|| {
            classes.push(Vec::new());
            classes.len() - 1
        });
        classes[place].push(sender);
    }
    classes
}

fn named_namespace(test: &ValueMatcher) -> Option<&str> {
    let ValueMatcher::Namespace(parts) = test else { return None };
    parts.get(1)?.strip_prefix("/ns/")?.strip_suffix('/')
}

/// All that rules, handshakes and the caller's own sidecar ask of an identity.
fn questions(
    sides: &[MeshVersion],
    table: &RuleTable,
    domains: &BTreeSet<&String>,
) -> Vec<Vec<Glob>> {
    let any_name = || Glob::default().some(Chars::Name);
    let in_namespace = |name: &str| any_name().text("/ns/").text(name).text("/sa/");
    let mut globs: Vec<_> =
        domains.iter().map(|it| Glob::exact(it).text("/").many(Chars::Any)).collect();
    for test in table.atoms.iter().flat_map(|atom| atom.tests()) {
        match test {
            ValueMatcher::Principal(patterns) => globs.extend(patterns.iter().map(Glob::of)),
            ValueMatcher::Namespace(parts) => globs.push(Glob::joined(parts, Chars::Any)),
            ValueMatcher::Account { namespace, account } => {
                globs.push(in_namespace(namespace).text(account))
            }
            ValueMatcher::TrustDomain(domains) => globs.extend(
                domains.iter().map(|it| Glob::joined(it, Chars::Name).text("/").many(Chars::Any)),
            ),
            _ => {}
        }
    }

    let ports = || table.posts.iter().flat_map(|post| &post.workload.ports);
    let names = ports().flat_map(|port| &port.servers).flat_map(|it| &it.subject_alt_names);
    globs.extend(names.filter_map(|name| name.strip_prefix("spiffe://")).map(Glob::exact));

    let mut namespaces: BTreeSet<&String> = ports().flat_map(|port| &port.export_to).collect();
    for MeshVersion { mesh, .. } in sides {
        namespaces.extend(mesh.sidecars.iter().map(|it| &it.meta.namespace));
        let rules = mesh.destination_rules.iter().map(|it| (&it.meta, &it.export_to));
        let entries = mesh.service_entries.iter().map(|it| (&it.meta, &it.export_to));
        for (meta, export_to) in rules.chain(entries) {
            namespaces.extend(export_to.iter().chain([&meta.namespace]));
        }
    }
    if !namespaces.is_empty() {
        namespaces.extend(table.posts.iter().map(|post| &post.workload.namespace));
    }
    namespaces.retain(|name| !["*", "."].contains(&name.as_str()));
    globs.extend(namespaces.iter().map(|name| in_namespace(name).many(Chars::Any)));
    globs.into_iter().map(|glob| vec![glob]).collect()
}

/// The caller with that principal. If the trust domain changes, also one that moves with it.
fn accounts(sides: &[MeshVersion], principal: &str) -> Vec<Arc<CallerPair>> {
    let [domain, _, namespace, _, account] = principal.split('/').collect::<Vec<_>>()[..] else {
        return Vec::new();
    };
    let caller = |side: &MeshVersion, domain: &str| {
        let (trust_domain, namespace, account) = (domain.into(), namespace.into(), account.into());
        let identity = Identity { trust_domain, namespace, account };
        let name = match domain == side.mesh.config.trust_domain {
            true => format!("{}/{}", identity.namespace, identity.account),
            false => identity.to_string(),
        };
        Caller { name: name.into(), identity: Some(identity), workload: None }
    };
    let mut found = vec![outsider(sides, |side| caller(side, domain))];
    let is_own = |side: &MeshVersion| side.mesh.config.trust_domain == domain;
    if sides.iter().any(is_own) && !sides.iter().all(is_own) {
        found.push(outsider(sides, |side| caller(side, &side.mesh.config.trust_domain)));
    }
    found
}

fn outsider(sides: &[MeshVersion], caller: impl Fn(&MeshVersion) -> Caller) -> Arc<CallerPair> {
    let callers = [0, 1].map(|at| sides.get(at).map(|side| Arc::new(caller(side))));
    Arc::new(CallerPair { callers, has_changed: false, habits: [None, None] })
}
