//! The classes of callers: the workloads, every other identity, and no identity.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::automaton::Signature;
use super::gaps::Patterns;
use super::glob::{Chars, Glob};
use super::hosts::is_host;
use super::rule_table::RuleTable;
use super::strings::Strings;
use super::{Gap, MeshVersion, Outsiders, Query, WorkloadPair, network_policy};
use crate::input::objects::{Attribute, Rule};
use crate::mesh::{Mesh, OutboundSettings, Workload, WorkloadKind};
use crate::model::{Caller, Identity};
use crate::plan::caller_of;
use crate::predict::ValueMatcher;

const STRANGER: &str = "stranger";

/// One caller, as each version of the mesh has it.
#[derive(Debug, PartialEq)]
pub(crate) struct CallerPair {
    pub callers: [Option<Arc<Caller>>; 2],
    /// Whether it is in only one of them, or connects differently in the two.
    pub has_changed: bool,
    outbound: Arc<[Option<OutboundSettings>; 2]>,
    /// Its identities as text.
    principals: [Option<String>; 2],
}

impl CallerPair {
    fn new(
        callers: [Option<Arc<Caller>>; 2],
        outbound: [Option<OutboundSettings>; 2],
        has_changed: bool,
    ) -> Arc<Self> {
        let outbound = outbound.map(|side| side.map(OutboundSettings::for_any_target)).into();
        let principals =
            callers.each_ref().map(|caller| Some(caller.as_ref()?.identity.as_ref()?.to_string()));
        Arc::new(Self { callers, has_changed, outbound, principals })
    }

    /// For a search in one mesh.
    pub fn of(mesh: &Mesh, caller: Caller) -> Arc<Self> {
        let outbound = [caller.workload.map(|id| mesh.outbound_settings(&mesh[id])), None];
        Self::new([Some(caller.into()), None], outbound, false)
    }

    /// The same trust domain, and a namespace and an account that nothing names.
    pub(super) fn as_a_stranger(&self) -> Arc<Self> {
        let renamed = |caller: &Arc<Caller>| {
            let rename = |identity: Identity| Identity {
                namespace: STRANGER.into(),
                account: STRANGER.into(),
                ..identity
            };
            Arc::new(Caller {
                name: caller.name.clone(),
                identity: caller.identity.clone().map(rename),
                workload: None,
            })
        };
        let callers = self.callers.each_ref().map(|side| side.as_ref().map(renamed));
        Self::new(callers, [None, None], false)
    }

    pub fn workloads(&self) -> WorkloadPair {
        self.callers.each_ref().map(|caller| caller.as_ref()?.workload)
    }

    /// By version, if it is there and has a sidecar.
    pub fn identities(&self) -> [Option<&Identity>; 2] {
        self.callers.each_ref().map(|caller| caller.as_ref()?.identity.as_ref())
    }

    /// Whether it is the caller with no sidecar, or `stranger/stranger`, which no rule names.
    pub fn is_outsider(&self) -> bool {
        let is_unnamed = |identity: &Identity| {
            [&identity.namespace, &identity.account].iter().all(|part| &***part == STRANGER)
        };
        let mut callers = self.callers.iter().flatten();
        callers.all(|caller| {
            caller.workload.is_none() && caller.identity.as_ref().is_none_or(is_unnamed)
        })
    }
}

/// The workloads that can call.
pub(super) fn caller_pairs(
    versions: &[MeshVersion],
    workloads: &[WorkloadPair],
) -> Vec<Arc<CallerPair>> {
    let caller_pair = |pair: &WorkloadPair| {
        let (mut callers, mut outbound) = ([None, None], [None, None]);
        for version in versions {
            let can_call = |workload: &&Workload| {
                workload.runs_an_application() && workload.unsupported.is_none()
            };
            let workload = version.workload(*pair).filter(can_call);
            callers[version.index] = workload.map(|workload| Arc::new(caller_of(workload)));
            outbound[version.index] =
                workload.map(|workload| version.mesh.outbound_settings(workload));
        }
        let [old, new] =
            callers.each_ref().map(|side| side.as_ref().map(|caller| &caller.identity));
        let has_changed = versions.len() > 1 && (old != new || outbound[0] != outbound[1]);
        (old.or(new).is_some()).then(|| CallerPair::new(callers, outbound, has_changed))
    };
    workloads.iter().filter_map(caller_pair).collect()
}

/// Callers that nothing on the way to one workload tells apart.
pub(super) type CallerClass = Vec<Arc<CallerPair>>;

pub(super) fn classes(
    versions: &[MeshVersion],
    table: &RuleTable,
    query: &Query,
    gaps: &mut BTreeSet<Gap>,
) -> Vec<CallerClass> {
    let domains: BTreeSet<_> =
        versions.iter().flat_map(|version| version.mesh.trusted_domains()).collect();
    let asked = questions(versions, table, &domains);
    let any_name = || Glob::default().some(Chars::Name);
    let in_domain = |glob: Glob| glob.text("/ns/").some(Chars::Name).text("/sa/").some(Chars::Name);
    let anyone = Strings::new(&[in_domain(any_name())], &asked);

    let mut all = query.callers.to_vec();
    let unmeshed =
        outsider(versions, |_| Caller { name: "unmeshed".into(), identity: None, workload: None });
    if query.outsiders == Outsiders::Unmeshed {
        all.push(unmeshed);
    } else if query.outsiders == Outsiders::All {
        let home = &versions[versions.len() - 1].mesh.config.trust_domain;
        let mut namespaces = vec![STRANGER];
        namespaces.extend(table.proxies.iter().map(|proxy| &*proxy.workload.namespace));
        namespaces.extend(table.values().filter_map(named_namespace));
        namespaces.extend(
            versions
                .iter()
                .filter_map(|version| version.mesh.ambient.namespaces.iter().min())
                .map(String::as_str),
        );
        let wanted =
            namespaces.iter().map(|namespace| format!("{home}/ns/{namespace}/sa/{STRANGER}"));
        // A sidecar refuses the handshake of every foreign domain alike. A gateway takes any.
        let foreign = format!("foreign.example/ns/{STRANGER}/sa/{STRANGER}");
        let mut sent =
            query.sent.iter().flat_map(|policy| &policy.rules).flat_map(Rule::constraints);
        let takes_any_domain =
            table.proxies.iter().any(|proxy| proxy.workload.kind == WorkloadKind::Gateway)
                || sent.any(|constraint| constraint.attribute == Attribute::TrustDomain);
        let samples = if takes_any_domain {
            anyone.samples(wanted.chain([foreign]))
        } else {
            let shape: Vec<_> =
                domains.iter().map(|domain| in_domain(Glob::exact(domain))).collect();
            let mut samples = Strings::new(&shape, &asked).samples(wanted);
            samples.distinct.push(foreign);
            samples
        };
        if !samples.complete {
            gaps.insert(Gap::TooManyPatterns(Patterns::Identities));
        }
        let mut accounts =
            samples.distinct.iter().flat_map(|principal| accounts(versions, principal));
        // Those who call a gateway are mostly outside the mesh.
        let first_hop = versions[0].workload(query.via).or(versions[0].workload(query.to));
        let is_gateway = first_hop.is_some_and(|hop| hop.kind == WorkloadKind::Gateway);
        all.extend(accounts.by_ref().take(usize::from(!is_gateway)));
        all.push(unmeshed);
        all.extend(accounts);
    }
    if versions
        .iter()
        .any(|version| version.mesh.config.trust_domain != versions[0].mesh.config.trust_domain)
    {
        gaps.insert(Gap::TrustDomainChanged);
    }

    let key = |caller: &'_ CallerPair| {
        // An identity that is not a valid SPIFFE ID has no signature, and is a class of its own.
        let sign =
            |principal: &String| anyone.signature(principal).ok_or_else(|| principal.clone());
        let identities: [Option<Option<Result<Signature, _>>>; 2] = [0, 1].map(|side| {
            caller.callers[side].as_ref().map(|_| caller.principals[side].as_ref().map(sign))
        });
        let admitted = network_policy::signature(versions, &table.proxies, caller);
        (identities, caller.outbound.clone(), admitted, caller.has_changed)
    };
    let (mut classes, mut places, mut last) = (Vec::<CallerClass>::new(), HashMap::new(), None);
    for caller in all {
        // Most callers are like the one before them.
        let key = key(&caller);
        let place = match &last {
            Some((same, place)) if *same == key => *place,
            _ => *places.entry(key.clone()).or_insert(classes.len()),
        };
        classes.resize_with(classes.len().max(place + 1), Vec::new);
        classes[place].push(caller);
        last = Some((key, place));
    }
    classes
}

fn named_namespace(value: &ValueMatcher) -> Option<&str> {
    let ValueMatcher::Namespace(parts) = value else { return None };
    parts.get(1)?.strip_prefix("/ns/")?.split_once('/').map(|(name, _)| name)
}

/// All that rules, handshakes and the caller's own sidecar ask of an identity.
fn questions(
    versions: &[MeshVersion],
    table: &RuleTable,
    domains: &BTreeSet<&String>,
) -> Vec<Vec<Glob>> {
    let any_name = || Glob::default().some(Chars::Name);
    let in_namespace = |name: &str| any_name().text("/ns/").text(name).text("/sa/");
    let mut globs: Vec<_> =
        domains.iter().map(|domain| Glob::exact(domain).text("/").many(Chars::Any)).collect();
    for value in table.values() {
        match value {
            ValueMatcher::Principal(patterns) => globs.extend(patterns.iter().map(Glob::of)),
            ValueMatcher::Namespace(parts) => globs.push(Glob::joined(parts, Chars::Any)),
            ValueMatcher::Account { namespace, account } => {
                globs.push(in_namespace(namespace).text(account))
            }
            ValueMatcher::TrustDomain(domains) => globs.extend(
                domains
                    .iter()
                    .map(|parts| Glob::joined(parts, Chars::Name).text("/").many(Chars::Any)),
            ),
            _ => {}
        }
    }

    let ports = || table.proxies.iter().flat_map(|proxy| &proxy.workload.ports);
    let names = ports().flat_map(|port| &port.servers).flat_map(|server| &server.subject_alt_names);
    globs.extend(names.filter_map(|name| name.strip_prefix("spiffe://")).map(Glob::exact));

    let mut namespaces: BTreeSet<&String> = ports().flat_map(|port| &port.export_to).collect();
    namespaces.extend(&table.routes.namespaces);
    for MeshVersion { mesh, .. } in versions {
        namespaces.extend(mesh.sidecars.iter().map(|sidecar| &sidecar.meta.namespace));
        let rules = mesh.destination_rules.iter().map(|rule| (&rule.meta, &rule.export_to));
        let entries = mesh.service_entries.iter().map(|entry| (&entry.meta, &entry.export_to));
        for (meta, export_to) in rules.chain(entries) {
            namespaces.extend(export_to.iter().chain([&meta.namespace]));
        }
    }
    // A Service's bare name leads to it only from its own namespace.
    let reads_host = table.constraints().any(|matcher| is_host(&matcher.constraint.attribute));
    if reads_host || !namespaces.is_empty() {
        namespaces.extend(table.proxies.iter().map(|proxy| &proxy.workload.namespace));
    }
    let of_network = network_policy::namespaces(versions, &table.proxies);
    namespaces.extend(&of_network);
    namespaces.retain(|name| !["*", "."].contains(&name.as_str()));
    globs.extend(namespaces.iter().map(|name| in_namespace(name).many(Chars::Any)));
    globs.extend(waypoints(versions).map(|waypoint| Glob::exact(&waypoint.identity.to_string())));
    let ambient = versions
        .iter()
        .map(|version| BTreeSet::from_iter(&version.mesh.ambient.namespaces))
        .filter(|names| !names.is_empty());
    let is_ambient = ambient.map(|names| {
        Vec::from_iter(names.into_iter().map(|name| in_namespace(name).many(Chars::Any)))
    });
    globs.into_iter().map(|glob| vec![glob]).chain(is_ambient).collect()
}

fn waypoints<'m>(versions: &[MeshVersion<'m>]) -> impl Iterator<Item = &'m Workload> {
    versions.iter().flat_map(|version| &version.mesh.ambient.views)
}

/// The caller with that principal. If the trust domain changes, also one that moves with it.
///
/// In a case, an account that has pods calls as they do, so in one mesh those stand for it. A
/// comparison keeps the bare account, since a change also affects its pods that are not in the input.
fn accounts(versions: &[MeshVersion], principal: &str) -> Vec<Arc<CallerPair>> {
    let [domain, _, namespace, _, account] = principal.split('/').collect::<Vec<_>>()[..] else {
        return Vec::new();
    };
    // A waypoint only passes on the calls of others.
    if waypoints(versions).any(|waypoint| waypoint.identity.to_string() == principal) {
        return Vec::new();
    }
    if let [only] = versions {
        let runs_as_it = |pod: &&Workload| pod.identity.to_string() == principal;
        let pods = only
            .mesh
            .workloads
            .iter()
            .filter(|pod| *pod.identity.account == *account)
            .filter(runs_as_it);
        let pods = caller_pairs(versions, &Vec::from_iter(pods.map(|pod| [Some(pod.id), None])));
        if !pods.is_empty() {
            return pods;
        }
    }
    let caller = |version: &MeshVersion, domain: &str| {
        let (trust_domain, namespace, account) = (domain.into(), namespace.into(), account.into());
        let identity = Identity { trust_domain, namespace, account };
        let name = match domain == version.mesh.config.trust_domain {
            true => format!("{}/{}", identity.namespace, identity.account),
            false => identity.to_string(),
        };
        Caller { name: name.into(), identity: Some(identity), workload: None }
    };
    let mut found = vec![outsider(versions, |version| caller(version, domain))];
    let is_own = |version: &MeshVersion| version.mesh.config.trust_domain == domain;
    if versions.iter().any(is_own) && !versions.iter().all(is_own) {
        found
            .push(outsider(versions, |version| caller(version, &version.mesh.config.trust_domain)));
    }
    found
}

fn outsider(versions: &[MeshVersion], caller: impl Fn(&MeshVersion) -> Caller) -> Arc<CallerPair> {
    let callers = [0, 1].map(|at| versions.get(at).map(|version| Arc::new(caller(version))));
    CallerPair::new(callers, [None, None], false)
}
