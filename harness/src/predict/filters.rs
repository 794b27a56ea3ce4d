//! The order of evaluation on one proxy: CUSTOM, the token, AUDIT, DENY, ALLOW.

use std::collections::BTreeSet;

use super::attributes::Attributes;
use super::http::has_route;
use super::jwt::{self, TokenResult};
use super::rbac::Rule;
use super::reason::Reason;
use super::versions::{BehaviourChange, EnvoyBehaviour};
use crate::input::objects::{Action, AuthorizationPolicy, ExtensionProvider, JwtRule};
use crate::mesh::{Mesh, Workload};
use crate::model::{AuthorizerReply, Keyword, Probe};

/// One workload's JWT and RBAC filters, in order.
pub(super) struct FilterChain<'m> {
    filters: Vec<Filter<'m>>,
}

enum Filter<'m> {
    Token(&'m [JwtRule]),
    Rules(RbacFilter<'m>),
}

/// The rules that are judged together: one action's enforced ones, or its dry-run ones.
pub(crate) struct RbacFilter<'m> {
    pub action: Action,
    pub dry_run: bool,
    /// Those without rules too, which count although they match nothing.
    pub policies: Vec<&'m AuthorizationPolicy>,
    /// In the order in which Envoy tries them.
    pub rules: Vec<Rule<'m>>,
    /// Absent for CUSTOM rules that deny outright: their provider is unknown, invalid, or one of
    /// several.
    pub provider: Option<&'m ExtensionProvider>,
}

/// One thing that a proxy did with a request.
pub(crate) enum FilterResult<'p> {
    Token(TokenResult),
    Rules { set: &'p RbacFilter<'p>, matched: Option<&'p Rule<'p>>, result: RbacResult },
}

/// What a rule set made of a request. A dry-run set's result is recorded and has no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RbacResult {
    Passed,
    Denied,
    /// The authorizer was asked; the status is that of its denial, if it came to one.
    Asked(Option<u16>),
    /// A CUSTOM rule matched a request that has no route.
    Unasked,
}

/// The order of a workload's filters, with `None` for the JWT filter. That comes first, unless the
/// CUSTOM filters do.
pub(crate) fn filter_order(workload: &Workload) -> Vec<Option<Action>> {
    let actions = workload.chain.as_deref().unwrap_or(Action::ALL);
    let mut order: Vec<_> = actions.iter().copied().map(Some).collect();
    order.insert(usize::from(actions.first() == Some(&Action::Custom)), None);
    order
}

impl<'m> FilterChain<'m> {
    pub fn new(mesh: &'m Mesh, workload: &'m Workload) -> Self {
        let mut filters = Vec::new();
        for action in filter_order(workload) {
            match action {
                Some(action) => {
                    filters.extend(
                        rbac_filters(mesh, workload, action).into_iter().map(Filter::Rules),
                    );
                }
                None if workload.jwt_rules.is_empty() => {}
                None => filters.push(Filter::Token(&workload.jwt_rules)),
            }
        }
        Self { filters }
    }

    /// Runs the filters on `attributes`, which the JWT filter may change, and notes each step. An
    /// error has the status that an HTTP chain would answer with.
    pub fn run<'p>(
        &'p self,
        probe: &Probe,
        attributes: &mut Attributes,
        steps: &mut Vec<FilterResult<'p>>,
    ) -> Result<(), (Reason, u16)> {
        for filter in &self.filters {
            match filter {
                Filter::Token(_) if attributes.http.is_none() => {}
                Filter::Token(rules) => {
                    let result = jwt::authenticate(rules, probe.token.as_deref(), attributes);
                    steps.push(FilterResult::Token(result));
                    if let Some(status) = result.status() {
                        return Err((Reason::Token(result), status));
                    }
                }
                // An HTTP provider cannot be asked about a connection, so nothing checks it.
                Filter::Rules(RbacFilter { provider: Some(provider), .. })
                    if attributes.http.is_none() && provider.http.is_some() => {}
                Filter::Rules(set) => {
                    let matched = set.rules.iter().find(|rule| rule.matches(attributes));
                    let routed = attributes.http.as_ref().is_none_or(has_route);
                    let authorizer = routed.then_some(probe.authorizer);
                    let result = set.result(matched.is_some(), authorizer, attributes.behaviour);
                    steps.push(FilterResult::Rules { set, matched, result });
                    let status = match result {
                        RbacResult::Denied if !set.dry_run => 403,
                        RbacResult::Asked(Some(status)) => status,
                        _ => continue,
                    };
                    let reason = match (matched.map(|rule| rule.id.clone()), result) {
                        (None, _) => Reason::NoAllowMatched,
                        (Some(rule), RbacResult::Asked(_)) => Reason::Authorizer(rule),
                        (Some(rule), _) => Reason::Rule(rule),
                    };
                    return Err((reason, status));
                }
            }
        }
        Ok(())
    }
}

impl RbacFilter<'_> {
    /// Envoy does not ask the authorizer about a request that has no route.
    fn result(
        &self,
        matched: bool,
        authorizer: Option<AuthorizerReply>,
        behaviour: EnvoyBehaviour,
    ) -> RbacResult {
        match (self.action, matched, self.provider) {
            (Action::Custom, true, Some(provider)) => match authorizer {
                None => RbacResult::Unasked,
                Some(AuthorizerReply::Allow) => RbacResult::Asked(None),
                Some(AuthorizerReply::Deny) => RbacResult::Asked(Some(403)),
                Some(AuthorizerReply::Down) => {
                    let status = provider.status_on_error.as_ref().and_then(|it| it.parse().ok());
                    let ignored = provider.http.is_some()
                        && behaviour.has(BehaviourChange::StatusOnErrorIgnored);
                    let status = status.filter(|_| !ignored);
                    RbacResult::Asked(Some(status.unwrap_or(403)).filter(|_| !provider.fail_open))
                }
            },
            (Action::Custom | Action::Deny, true, _) | (Action::Allow, false, _) => {
                RbacResult::Denied
            }
            _ => RbacResult::Passed,
        }
    }
}

fn rbac_filters<'m>(mesh: &'m Mesh, workload: &'m Workload, action: Action) -> Vec<RbacFilter<'m>> {
    let policies = workload.policies.iter().map(|it| &**it).filter(|it| it.action == action);
    let set = |dry_run: bool, provider, policies: Vec<&'m AuthorizationPolicy>| {
        let mut rules: Vec<_> =
            policies.iter().flat_map(|policy| Rule::all(policy, &mesh.config)).collect();
        rules.sort_by_cached_key(Rule::rbac_policy_name);
        (!policies.is_empty()).then_some(RbacFilter { action, dry_run, policies, rules, provider })
    };
    if action != Action::Custom {
        let side = |dry_run| {
            set(dry_run, None, policies.clone().filter(|it| it.dry_run == dry_run).collect())
        };
        return [true, false].into_iter().filter_map(side).collect();
    }
    let provider_of = |policy: &'m AuthorizationPolicy| {
        policy.provider.as_ref().map_or("", |name| name.value.as_str())
    };
    let names: BTreeSet<_> = policies.clone().map(provider_of).collect();
    let for_provider = |&name: &&str| {
        let provider = mesh.provider(name).filter(|_| names.len() == 1);
        set(false, provider, policies.clone().filter(|it| provider_of(it) == name).collect())
    };
    names.iter().filter_map(for_provider).collect()
}
