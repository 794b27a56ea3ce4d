//! Which DestinationRule a proxy applies to a service.

use std::collections::BTreeSet;

use super::builder::service_host;
use super::{Mesh, Service, SidecarScope, covers, specificity};
use crate::input::objects::{ClientTls, ClientTlsMode, DestinationRule, Subset, selects};
use crate::model::WorkloadPort;

static PLAINTEXT: ClientTls = ClientTls {
    mode: ClientTlsMode::Disable,
    sni: None,
    subject_alt_names: Vec::new(),
    names_secret: false,
};

/// The traffic policy that one proxy applies to one service.
#[derive(Clone, Copy)]
pub(crate) struct AppliedRule<'m> {
    pub rule: &'m DestinationRule,
    /// The subset that a route names.
    pub subset: Option<&'m Subset>,
    /// A sidecar gets the Secret of a `credentialName` only from a rule that selects it.
    pub gets_secrets: bool,
}

impl<'m> AppliedRule<'m> {
    /// The TLS of the cluster for a Service port. A proxy that is denied the Secret sends plaintext.
    /// See `buildUpstreamClusterTLSContext` in istio/pilot/pkg/networking/core/cluster_tls.go.
    pub fn tls_on(self, port: u16) -> Option<&'m ClientTls> {
        let of_subset = self.subset.and_then(|subset| {
            subset.ports.get(&port).or(subset.tls.is_some().then_some(&subset.tls))
        });
        let tls = of_subset.or(self.rule.ports.get(&port)).unwrap_or(&self.rule.tls).as_ref()?;
        let lacks_secret = tls.names_secret && !self.gets_secrets;
        Some(if lacks_secret && tls.mode != ClientTlsMode::IstioMutual { &PLAINTEXT } else { tls })
    }

    /// The `tls` that stands outside `portLevelSettings`. For a subset only its own counts. See
    /// `tlsModeForDestinationRule` in istio/pilot/pkg/xds/endpoints/mtls_checker.go.
    pub fn top_level_tls(self) -> Option<&'m ClientTls> {
        self.subset.map_or(&self.rule.tls, |subset| &subset.tls).as_ref()
    }

    /// The `tls` that the port has outside any subset.
    pub fn tls_of_rule(self, port: u16) -> Option<&'m ClientTls> {
        self.rule.ports.get(&port).and_then(Option::as_ref).or(self.rule.tls.as_ref())
    }

    /// Empty without a subset, as in the name of a cluster.
    pub fn subset_name(rule: Option<Self>) -> &'m str {
        rule.and_then(|rule| rule.subset).map_or("", |subset| &subset.name)
    }

    /// Whether the port's load balancer is PASSTHROUGH, which keeps the address that was dialled.
    pub fn passes_through(self, port: u16) -> bool {
        self.rule.passthrough.contains(&self.rule.ports.contains_key(&port).then_some(port))
    }

    /// Whether the load balancer outside `portLevelSettings` is PASSTHROUGH.
    pub fn passes_through_at_top_level(self) -> bool {
        self.rule.passthrough.contains(&None)
    }
}

impl Mesh {
    /// The endpoints of a service, or of the subset that `rule` is for.
    pub fn endpoints<'a>(
        &'a self,
        service: &'a Service,
        rule: Option<AppliedRule<'a>>,
    ) -> impl Iterator<Item = WorkloadPort> + Clone {
        let labels = rule.and_then(|rule| rule.subset).map(|subset| &subset.labels);
        let is_in_subset = move |pod: &WorkloadPort| {
            labels.is_none_or(|labels| selects(labels, &self[pod.workload].labels))
        };
        service.endpoints.iter().copied().filter(is_in_subset)
    }
}

/// Rules for one host that istiod treats as one. The first decides who gets it, and the first with
/// a traffic policy decides what they get.
struct Merged<'m> {
    first: &'m DestinationRule,
    policy: &'m DestinationRule,
    /// Of two with one name the first counts.
    subsets: Vec<&'m Subset>,
}

impl<'m> SidecarScope<'m> {
    /// Of the rules that [`Self::candidates`] finds, the first whose selector matches the proxy
    /// counts, or else the last with no selector. See `SidecarScope.DestinationRule` in
    /// istio/pilot/pkg/model/sidecar.go.
    pub fn destination_rule(&self, service: &Service) -> Option<AppliedRule<'m>> {
        self.rule_with(service, None)
    }

    /// As [`Self::destination_rule`], if that rule has the subset.
    pub(super) fn subset(&self, service: &Service, name: &str) -> Option<AppliedRule<'m>> {
        self.rule_with(service, Some(name)).filter(|rule| rule.subset.is_some())
    }

    fn rule_with(&self, service: &Service, subset: Option<&str>) -> Option<AppliedRule<'m>> {
        // A waypoint takes the rule for a service of its own as a server would, and so never by a selector.
        let is_served = self.mesh.is_served_by(self.kind, service);
        if self.mesh.destination_rules.is_empty() || is_served && !self.sees(service) {
            return None;
        }
        let candidates = self.candidates(service);
        let selector = |merged: &Merged<'m>| merged.first.workload_selector.as_ref();
        let selective = (candidates.iter()).find(|merged| {
            selector(merged).is_some_and(|labels| !is_served && selects(labels, self.labels))
        });
        let chosen = selective.or(candidates.iter().rfind(|merged| selector(merged).is_none()))?;
        Some(AppliedRule {
            rule: chosen.policy,
            subset: chosen.subsets.iter().copied().find(|known| Some(&*known.name) == subset),
            gets_secrets: self.is_gateway || selective.is_some(),
        })
    }

    /// istiod looks in the proxy's namespace, then the service's, then the root namespace, and stops
    /// at the first that has the host, even if its rules select other pods. A proxy in the root
    /// namespace takes only that namespace's private rules first. See `destinationRule` in
    /// istio/pilot/pkg/model/push_context.go.
    fn candidates(&self, service: &Service) -> Vec<Merged<'m>> {
        let config = &self.mesh.config;
        let is_private = |rule: &DestinationRule| match Vec::from_iter(exports(rule))[..] {
            [] => config.rule_export_to.iter().any(|to| to == "."),
            [only] => only == "." || only == rule.meta.namespace,
            _ => false,
        };
        let own = self.rules_for(service, self.namespace, |rule| {
            match self.namespace == config.root_namespace {
                true => is_private(rule),
                false => is_exported_to(rule, self.namespace) || exports(rule).contains("."),
            }
        });
        let exported_by = |namespace: &str| {
            let mut merged = self.rules_for(service, namespace, |rule| !is_private(rule));
            merged.retain(|merged| is_exported_to(merged.first, self.namespace));
            merged
        };
        let others = [&service.namespace, &config.root_namespace].map(String::as_str);
        let mut steps = [own].into_iter().chain(others.into_iter().map(exported_by));
        steps.find(|merged| !merged.is_empty()).unwrap_or_default()
    }

    /// The rules of a namespace for the most specific host that covers the service.
    fn rules_for(
        &self,
        service: &Service,
        namespace: &str,
        counts: impl Fn(&DestinationRule) -> bool,
    ) -> Vec<Merged<'m>> {
        let rules = self.mesh.destination_rules.iter().map(|rule| &**rule);
        let mut rules: Vec<_> = rules
            .filter(|rule| rule.meta.namespace == namespace)
            .filter(|rule| covers(&full_host(rule), &service.host) && counts(rule))
            .collect();
        let best = rules.iter().map(|rule| specificity(&full_host(rule))).max();
        rules.retain(|rule| Some(specificity(&full_host(rule))) == best);
        rules.sort_by_key(|rule| rule.workload_selector.is_none());
        merge(rules)
    }
}

/// `rules` have those with a selector first, and are otherwise by age. A rule lends its policy to
/// each earlier one whose `exportTo` it equals or widens, unless their selectors differ. It also
/// gets an entry of its own, unless the latest earlier one has the same `exportTo`, or a narrower
/// one and the same selector. See `mergeDestinationRule` in
/// istio/pilot/pkg/model/destination_rule.go.
fn merge(rules: Vec<&DestinationRule>) -> Vec<Merged<'_>> {
    let mut all = Vec::<Merged>::new();
    for rule in rules {
        let joins = |earlier: &DestinationRule| {
            let (own, theirs) = (exports(rule), exports(earlier));
            let selectors = rule.workload_selector.as_ref().zip(earlier.workload_selector.as_ref());
            (own == theirs || !theirs.is_empty() && own.is_superset(&theirs))
                && selectors.is_none_or(|(own, theirs)| own == theirs)
        };
        let is_absorbed = all.last().map(|merged| merged.first).is_some_and(|latest| {
            joins(latest)
                && (exports(rule) == exports(latest)
                    || rule.workload_selector == latest.workload_selector)
        });
        for merged in all.iter_mut().filter(|merged| joins(merged.first)) {
            merged.subsets.extend(&rule.subsets);
            if !merged.policy.has_policy {
                merged.policy = rule;
            }
        }
        all.extend((!is_absorbed).then(|| Merged {
            first: rule,
            policy: rule,
            subsets: rule.subsets.iter().collect(),
        }));
    }
    all
}

/// A rule with a selector is private, whatever its `exportTo` says.
fn exports(rule: &DestinationRule) -> BTreeSet<&str> {
    match rule.workload_selector {
        Some(_) => ["."].into(),
        None => rule.export_to.iter().map(String::as_str).collect(),
    }
}

fn is_exported_to(rule: &DestinationRule, namespace: &str) -> bool {
    let exports = exports(rule);
    exports.is_empty() || exports.contains("*") || exports.contains(namespace)
}

/// A name without a dot is a Service of the rule's own namespace.
pub(super) fn full_host(rule: &DestinationRule) -> String {
    if rule.host.contains('.') || rule.host == "*" {
        rule.host.clone()
    } else {
        service_host(&rule.host, &rule.meta.namespace).to_string()
    }
}
