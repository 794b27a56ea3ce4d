//! A workload's policies as RBAC and ext_authz filters.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::ext_authz::{self, ext_authz};
use super::rbac_policy::{BAD_CUSTOM_SUFFIX, provider_prefix, rbac_policy_name};
use super::rule::{Translator, never};
use super::trust_domain::TrustDomains;
use super::{Filter, ListenerProtocol, without_defaults};
use crate::input::objects::{Action, AuthorizationPolicy};
use crate::mesh::{Mesh, Workload, WorkloadKind};

/// The authorization filters of one of `workload`'s chains, in Istio's order: CUSTOM, AUDIT, DENY,
/// ALLOW. On an HTTP chain the JWT filter goes after those of CUSTOM. See `build` in
/// istio/pilot/pkg/security/authz/builder/builder.go.
pub(crate) fn authorization(
    mesh: &Mesh,
    workload: &Workload,
    chain_protocol: ListenerProtocol,
) -> Vec<Filter> {
    let builder = Builder { mesh, chain_protocol, trust_domains: TrustDomains::of(&mesh.config) };
    let mut filters = Vec::new();
    for action in [Action::Custom, Action::Audit, Action::Deny, Action::Allow] {
        let selected = workload.policies.iter().map(|policy| &**policy);
        let policies: Vec<_> = selected.filter(|policy| policy.action == action).collect();
        let built = match action {
            _ if policies.is_empty() => continue,
            Action::Custom => builder.custom(&policies),
            _ => vec![builder.plain(action, &policies)],
        };
        filters.extend(built.into_iter().map(|json| Filter { action: Some(action), json }));
    }
    if workload.kind == WorkloadKind::Waypoint {
        filters.iter_mut().for_each(|filter| super::tunnel::use_kept_identity(&mut filter.json));
    }
    filters
}

type RbacPolicies = Map<String, Value>;

/// The RBAC policies made from the enforced and from the dry-run AuthorizationPolicies. A set is
/// absent if there is no such AuthorizationPolicy. It is present but empty if all their rules were
/// dropped, and an empty ALLOW set denies everything.
#[derive(Default)]
struct RuleSets {
    enforced: Option<RbacPolicies>,
    dry_run: Option<RbacPolicies>,
}

struct Builder<'a> {
    mesh: &'a Mesh,
    chain_protocol: ListenerProtocol,
    trust_domains: TrustDomains<'a>,
}

impl Builder<'_> {
    fn plain(&self, action: Action, policies: &[&AuthorizationPolicy]) -> Value {
        let RuleSets { enforced, dry_run } = self.rule_sets(policies, |name| name);
        // istiod takes the prefix from the shadow rules' action, which reads as ALLOW if there are
        // none. See `shadowRuleStatPrefix` in istio/pilot/pkg/security/authz/builder/builder.go.
        let shadow_prefix = match (action, &dry_run) {
            (Action::Deny, Some(_)) => "istio_dry_run_deny_",
            (Action::Audit, Some(_)) => "",
            _ => "istio_dry_run_allow_",
        };
        self.rbac(action, enforced, dry_run, shadow_prefix)
    }

    fn custom(&self, policies: &[&AuthorizationPolicy]) -> Vec<Value> {
        let mut by_provider = BTreeMap::<&str, Vec<_>>::new();
        for &policy in policies {
            let name = policy.provider.as_ref().map_or("", |name| name.as_str());
            by_provider.entry(name).or_default().push(policy);
        }
        let alone = by_provider.len() == 1;
        let mut filters = Vec::new();
        for (name, policies) in by_provider {
            let prefix = provider_prefix(name);
            match self.mesh.provider(name).filter(|_| alone) {
                // If the provider is unknown or invalid, or the policies name several, istiod
                // denies whatever the rules match, even with `failOpen`. See `buildHTTP` in
                // istio/pilot/pkg/security/authz/builder/builder.go.
                None => {
                    let name = |rbac_policy| format!("{prefix}-{rbac_policy}{BAD_CUSTOM_SUFFIX}");
                    let enforced = self.rule_sets(&policies, name).enforced.unwrap_or_default();
                    filters.push(self.rbac(Action::Custom, Some(enforced), None, ""));
                }
                // An HTTP provider gets no filter on a TCP chain, so connections are not checked.
                // See `buildTCP` in the same file.
                Some(provider)
                    if provider.http.is_some() && self.chain_protocol == ListenerProtocol::Tcp => {}
                // Enforced CUSTOM rules become shadow rules, because a shadow match is what enables
                // the ext_authz filter. Dry-run CUSTOM rules, which validation rejects, become the
                // enforced ones and really deny. See `buildHTTP` again.
                Some(provider) => {
                    let sets =
                        self.rule_sets(&policies, |rbac_policy| format!("{prefix}-{rbac_policy}"));
                    let shadow_prefix = ext_authz::SHADOW_PREFIX;
                    filters.push(self.rbac(
                        Action::Custom,
                        sets.dry_run,
                        sets.enforced,
                        shadow_prefix,
                    ));
                    filters.push(ext_authz(provider, self.chain_protocol));
                }
            }
        }
        filters
    }

    fn rule_sets(
        &self,
        policies: &[&AuthorizationPolicy],
        name: impl Fn(String) -> String,
    ) -> RuleSets {
        let mut sets = RuleSets::default();
        for &policy in policies {
            let set = if policy.dry_run { &mut sets.dry_run } else { &mut sets.enforced };
            let rbac_policies = set.get_or_insert_default();
            if policy.rules.is_empty() {
                rbac_policies.insert(name(rbac_policy_name(&policy.meta, 0)), never());
            }
            let translator = Translator {
                policy,
                chain_protocol: self.chain_protocol,
                trust_domains: &self.trust_domains,
            };
            for (index, rule) in policy.rules.iter().enumerate() {
                if let Some(rbac_policy) = translator.rbac_policy(rule) {
                    rbac_policies.insert(name(rbac_policy_name(&policy.meta, index)), rbac_policy);
                }
            }
        }
        sets
    }

    fn rbac(
        &self,
        action: Action,
        rules: Option<RbacPolicies>,
        shadow_rules: Option<RbacPolicies>,
        shadow_prefix: &str,
    ) -> Value {
        let mut config = without_defaults(json!({"shadowRulesStatPrefix": shadow_prefix}));
        for (key, rbac_policies) in [("rules", rules), ("shadowRules", shadow_rules)] {
            let Some(rbac_policies) = rbac_policies else { continue };
            config[key] = match action {
                Action::Allow => json!({}),
                Action::Audit => json!({"action": "LOG"}),
                Action::Deny | Action::Custom => json!({"action": "DENY"}),
            };
            if !rbac_policies.is_empty() {
                config[key]["policies"] = rbac_policies.into();
            }
        }
        self.chain_protocol.filter("rbac", "RBAC", config)
    }
}
