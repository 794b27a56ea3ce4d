//! A caller for each identity, wildcard and address range that a policy names.
//!
//! Nothing here decides whether a rule matches. It only makes up callers that are worth trying.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::callers::is_spiffe_segment;
use super::rows::unused_name;
use crate::input::objects::{
    Attribute, AuthorizationPolicy, Constraint, PolicyType, is_identity, network,
};
use crate::mesh::{Mesh, Workload};
use crate::model::{DEFAULT_CALLER_IP, Identity};

/// A caller that a rule tells from others. What is absent does not matter to that rule.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Source {
    pub identity: Option<Identity>,
    pub ip: Option<IpAddr>,
}

/// What one value of a rule asks of a caller.
#[derive(Clone, Default)]
struct Demand {
    /// The trust domain, the namespace and the account. A star is still to be filled in.
    identity: [Option<String>; 3],
    ip: Option<IpAddr>,
}

impl Demand {
    /// What both ask, unless they contradict each other.
    fn and(&self, other: &Self) -> Option<Self> {
        let part = |index: usize| match (&self.identity[index], &other.identity[index]) {
            (Some(left), Some(right)) => common_pattern(left, right).map(Some),
            (left, right) => Some(left.as_ref().or(right.as_ref()).cloned()),
        };
        if self.ip.zip(other.ip).is_some_and(|(left, right)| left != right) {
            return None;
        }
        Some(Self { identity: [part(0)?, part(1)?, part(2)?], ip: self.ip.or(other.ip) })
    }
}

pub(super) struct Sources<'m> {
    mesh: &'m Mesh,
    /// Stands for what a wildcard leaves open. It does not depend on the case's requests, so that
    /// an exception can name a caller that was made up here.
    filler: String,
    /// Every address range that a policy names, in order.
    blocks: Vec<IpNet>,
    by_policy: HashMap<&'m str, OnceCell<BTreeSet<Source>>>,
}

impl<'m> Sources<'m> {
    pub fn new(mesh: &'m Mesh) -> Self {
        let rules = mesh.policies.iter().flat_map(|policy| &policy.rules);
        let constraints = rules.clone().flat_map(|rule| rule.constraints());
        let excluded = constraints
            .filter(|constraint| is_identity(&constraint.attribute))
            .flat_map(|constraint| &constraint.not_values);
        let identities = mesh.workloads.iter().map(|workload| &workload.identity);
        let taken: HashSet<&str> = identities
            .flat_map(|identity| [&*identity.namespace, &*identity.account])
            .chain(mesh.policies.iter().map(|policy| &*policy.meta.namespace))
            .chain(excluded.flat_map(|value| value.split(['/', '*'])))
            .collect();
        let blocks: BTreeSet<_> = rules
            .flat_map(|rule| rule.constraints())
            .filter(|constraint| is_address(&constraint.attribute))
            .flat_map(|constraint| constraint.values.iter().chain(&constraint.not_values))
            .filter_map(|value| Some(network(value)?.trunc()))
            .chain(
                mesh.network_policies
                    .all
                    .iter()
                    .flat_map(|policy| policy.ranges(PolicyType::Ingress)),
            )
            .collect();
        let by_policy = mesh.policies.iter().map(|policy| (&*policy.meta.id, OnceCell::new()));
        Self {
            mesh,
            filler: unused_name(&taken),
            blocks: blocks.into_iter().collect(),
            by_policy: by_policy.collect(),
        }
    }

    pub fn of(&self, policy: &AuthorizationPolicy) -> &BTreeSet<Source> {
        self.by_policy[&*policy.meta.id].get_or_init(|| {
            let mut sources = BTreeSet::new();
            for rule in &policy.rules {
                let clauses = rule.from.iter().map(|clause| &clause.constraints[..]);
                for fields in clauses.chain(rule.from.is_empty().then_some(&[][..])) {
                    let demands = self.demands(fields.iter().chain(&rule.when), policy);
                    sources.extend(demands.into_iter().map(|demand| self.complete(demand)));
                }
            }
            sources
        })
    }

    /// A caller for each address range and each namespace that may enter a workload.
    pub fn of_network_policies(&self, workload: &Workload) -> BTreeSet<Source> {
        let (all, mut demands) = (&self.mesh.network_policies, Vec::new());
        for policy in all.isolating(workload, PolicyType::Ingress) {
            let addresses = policy.ranges(PolicyType::Ingress).map(|range| self.address_in(range));
            demands.extend(addresses.map(|ip| Demand { ip, ..Demand::default() }));
            let namespaces =
                policy.peers(PolicyType::Ingress).flat_map(|peer| all.namespaces_of(peer));
            demands.extend(
                namespaces
                    .map(|name| Demand { identity: [None, Some(name.into()), None], ip: None }),
            );
        }
        demands.into_iter().map(|demand| self.complete(demand)).collect()
    }

    /// One demand for each value of constraints that must all hold. Each also meets one value of
    /// every other constraint where it can, or the rule would never get as far as that value.
    fn demands<'c>(
        &self,
        constraints: impl Iterator<Item = &'c Constraint>,
        policy: &AuthorizationPolicy,
    ) -> Vec<Demand> {
        let of_caller = |constraint: &&Constraint| {
            is_identity(&constraint.attribute) || is_address(&constraint.attribute)
        };
        let read = |constraint: &Constraint| {
            [&constraint.values, &constraint.not_values].map(|values| {
                let demand = |value: &str| self.demand(&constraint.attribute, value, policy);
                values.iter().filter_map(|value| demand(value)).collect::<Vec<_>>()
            })
        };
        let constraints: Vec<_> = constraints.filter(of_caller).map(read).collect();
        let mut demands = Vec::new();
        for (index, own) in constraints.iter().enumerate() {
            let others = || constraints.iter().enumerate().filter(|(other, _)| *other != index);
            demands.extend(own.iter().flatten().map(|demand| {
                others().fold(demand.clone(), |demand, (_, [values, _])| {
                    values.iter().find_map(|value| demand.and(value)).unwrap_or(demand)
                })
            }));
        }
        demands
    }

    /// `None` for a value that no caller can match.
    fn demand(
        &self,
        attribute: &Attribute,
        value: &str,
        policy: &AuthorizationPolicy,
    ) -> Option<Demand> {
        let identity = match attribute {
            Attribute::Principal => self.principal(value)?,
            Attribute::TrustDomain => [self.trust_domain(value), None, None],
            Attribute::Namespace => [None, demanded(value), None],
            Attribute::ServiceAccount => {
                let (namespace, account) =
                    value.split_once('/').unwrap_or((&policy.meta.namespace, value));
                [None, Some(namespace.into()), Some(account.into())]
            }
            _ => return Some(Demand { ip: self.address_in(network(value)?), ..Demand::default() }),
        };
        let is_valid = identity.iter().flatten().all(|part| is_spiffe_segment(&self.filled(part)));
        is_valid.then_some(Demand { identity, ip: None })
    }

    /// A star at the start of a principal, or else at its end, also stands for whole segments.
    fn principal(&self, value: &str) -> Option<[Option<String>; 3]> {
        let written: Vec<&str> = value.split('/').collect();
        let missing = vec!["*"; 5_usize.checked_sub(written.len())?];
        let segments = match value {
            _ if value.starts_with('*') => [missing, written].concat(),
            _ if value.ends_with('*') => [written, missing].concat(),
            _ => written,
        };
        let [domain, ns, namespace, sa, account] = segments[..] else { return None };
        (fits(ns, "ns") && fits(sa, "sa"))
            .then(|| [self.trust_domain(domain), demanded(namespace), demanded(account)])
    }

    /// In a policy, `cluster.local` and each alias stand for the mesh's own trust domain. A
    /// wildcard gets a federated domain that it matches, if there is one.
    fn trust_domain(&self, pattern: &str) -> Option<String> {
        let config = &self.mesh.config;
        let mut own = config.trust_domain_aliases.iter().chain([&config.trust_domain]);
        if pattern == "*" {
            None
        } else if let Some(other) =
            config.ca_trust_domains.iter().find(|domain| fits(pattern, domain))
        {
            Some(other.clone())
        } else if pattern == "cluster.local" || own.any(|domain| fits(pattern, domain)) {
            Some(config.trust_domain.clone())
        } else {
            demanded(pattern)
        }
    }

    fn filled(&self, pattern: &str) -> String {
        pattern.replace('*', &self.filler)
    }

    /// An address of the block that is in no narrower block of any policy, if there is one. `None`
    /// when the default address of callers is such.
    fn address_in(&self, block: IpNet) -> Option<IpAddr> {
        let block = block.trunc();
        let later = &self.blocks[self.blocks.partition_point(|other| *other <= block)..];
        let narrower = || later.iter().take_while(|other| block.contains(*other));
        if block.contains(&DEFAULT_CALLER_IP)
            && !narrower().any(|other| other.contains(&DEFAULT_CALLER_IP))
        {
            return None;
        }
        let first = block.hosts().find(|host| *host != block.network());
        let mut free = first.unwrap_or(block.network());
        for other in narrower() {
            if other.contains(&free) {
                free = successor(other.broadcast());
            }
        }
        Some(if block.contains(&free) { free } else { block.network() })
    }

    fn complete(&self, Demand { identity, ip }: Demand) -> Source {
        let own = &self.mesh.config.trust_domain;
        let [domain, namespace, account] =
            identity.map(|part| part.map(|pattern| self.filled(&pattern)));
        let domain = domain.filter(|domain| domain != own);
        let is_named = domain.is_some() || namespace.is_some() || account.is_some();
        let identity = is_named.then(|| Identity {
            trust_domain: domain.as_deref().unwrap_or(own).into(),
            namespace: namespace.as_deref().unwrap_or(&self.filler).into(),
            account: account.as_deref().unwrap_or(&self.filler).into(),
        });
        Source { identity, ip }
    }
}

fn is_address(attribute: &Attribute) -> bool {
    matches!(attribute, Attribute::SourceIp | Attribute::RemoteIp)
}

/// A lone star demands nothing.
fn demanded(pattern: &str) -> Option<String> {
    (pattern != "*").then(|| pattern.into())
}

/// A pattern for the names that fit both, if there are any.
fn common_pattern(left: &str, right: &str) -> Option<String> {
    match (left.split_once('*'), right.split_once('*')) {
        (None, _) => fits(right, left).then(|| left.into()),
        (_, None) => fits(left, right).then(|| right.into()),
        (Some(left), Some(right)) => {
            let start = std::cmp::max_by_key(left.0, right.0, |start| start.len());
            let end = std::cmp::max_by_key(left.1, right.1, |end| end.len());
            let agree =
                [left, right].iter().all(|own| start.starts_with(own.0) && end.ends_with(own.1));
            agree.then(|| format!("{start}*{end}"))
        }
    }
}

/// Whether `text` is `pattern`, in which one star stands for any characters.
fn fits(pattern: &str, text: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => text.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == text,
    }
}

fn successor(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(address) => Ipv4Addr::from_bits(address.to_bits().wrapping_add(1)).into(),
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits().wrapping_add(1)).into(),
    }
}
