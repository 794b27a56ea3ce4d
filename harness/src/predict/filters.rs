//! The order of evaluation on one proxy: CUSTOM, JWT, AUDIT, DENY, ALLOW. See
//! `buildHTTPConnectionManager` in istio/pilot/pkg/networking/core/listener_builder.go, and `build`
//! in istio/pilot/pkg/security/authz/builder/builder.go.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::jwt::{self, TokenResult};
use super::rbac::{PreparedRules, Rule, RuleSet, reaches};
use super::reason::Reason;
use super::values::StringMatch;
use super::versions::BehaviourChange;
use super::{Attributes, HopTrace};
use crate::input::objects::{Action, AuthorizationPolicy, ExtensionProvider, JwtRule};
use crate::mesh::{Mesh, Workload};
use crate::model::{AuthorizerReply, HttpRequest, Keyword, Probe};

/// One workload's JWT and RBAC filters, in order.
pub(super) struct FilterChain<'m> {
    filters: Vec<Filter<'m>>,
}

enum Filter<'m> {
    Token(&'m [JwtRule]),
    Rules(RbacFilter<'m>),
}

/// The rules that are evaluated together: the enforced rules of one action, or its dry-run rules.
pub(crate) struct RbacFilter<'m> {
    pub action: Action,
    pub dry_run: bool,
    /// Includes policies without rules. They match nothing, so such an ALLOW policy denies every
    /// request that no other one allows.
    pub policies: Vec<&'m AuthorizationPolicy>,
    pub prepared: Arc<RuleSet<'m>>,
    /// The provider of CUSTOM rules. Absent if it is unknown or invalid, or if the workload's
    /// policies name several: istiod then denies whatever the rules match. See `buildHTTP` in
    /// istio/pilot/pkg/security/authz/builder/builder.go.
    pub provider: Option<&'m ExtensionProvider>,
    /// Whether the proxy has a cluster for that provider.
    reaches_provider: bool,
}

/// The result of one filter for a request.
pub(crate) enum FilterResult<'p> {
    Token(TokenResult),
    Rules { set: &'p RbacFilter<'p>, matched: Option<&'p Rule<'p>>, result: RbacResult },
}

/// The result of an RBAC filter. For dry-run rules it is recorded and has no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RbacResult {
    Passed,
    Denied,
    /// The authorizer was called. Has the HTTP status if that ended in a denial.
    Asked(Option<u16>),
    /// The proxy has no cluster for the authorizer. Has the HTTP status if that ended in a denial.
    Unreachable(Option<u16>),
    /// The authorizer's own sidecar stopped the check. Has the HTTP status if that ended in a denial.
    Stopped(Option<u16>),
    /// A CUSTOM rule matched a request that has no route.
    Unasked,
}

/// The order of a workload's filters, with `None` for the JWT filter. The JWT filter is second if
/// CUSTOM is first, as in Istio's own order, and otherwise first.
pub(crate) fn filter_order(workload: &Workload) -> Vec<Option<Action>> {
    let actions = workload.chain.as_deref().unwrap_or(Action::ALL);
    let mut order: Vec<_> = actions.iter().copied().map(Some).collect();
    order.insert(usize::from(actions.first() == Some(&Action::Custom)), None);
    order
}

impl<'m> FilterChain<'m> {
    pub fn new(mesh: &'m Mesh, prepared: &PreparedRules<'m>, workload: &'m Workload) -> Self {
        let mut filters = Vec::new();
        for action in filter_order(workload) {
            match action {
                Some(action) => {
                    filters.extend(
                        rbac_filters(mesh, prepared, workload, action)
                            .into_iter()
                            .map(Filter::Rules),
                    );
                }
                None if workload.jwt_rules.is_empty() => {}
                None => filters.push(Filter::Token(&workload.jwt_rules)),
            }
        }
        Self { filters }
    }

    /// Runs the filters on a hop's attributes, which the authorizer and the JWT filter may change, and adds
    /// each result to the hop's steps. An error has the status that an HTTP chain would answer with.
    pub fn run<'p>(
        &'p self,
        probe: &Probe,
        has_route: bool,
        stopped_check: impl Fn(&ExtensionProvider, &Attributes) -> Option<u16>,
        HopTrace { attributes, steps, before_edits, .. }: &mut HopTrace<'p>,
    ) -> Result<(), (Reason, u16)> {
        for filter in &self.filters {
            match filter {
                Filter::Token(_) if attributes.http.is_none() => {}
                Filter::Token(rules) => {
                    before_edits.push((steps.len(), attributes.clone()));
                    let result = jwt::authenticate(rules, probe, attributes);
                    steps.push(FilterResult::Token(result));
                    if let Some(status) = result.status() {
                        return Err((Reason::Token(result), status));
                    }
                }
                // istiod leaves CUSTOM rules off a TCP chain if their provider is an HTTP one, so
                // the connection is not checked. See `buildTCP` in
                // istio/pilot/pkg/security/authz/builder/builder.go.
                Filter::Rules(RbacFilter { provider: Some(provider), .. })
                    if attributes.http.is_none() && provider.http.is_some() => {}
                Filter::Rules(set) => {
                    let matched = set.prepared.matching(attributes).next();
                    let authorizer = has_route.then_some(&probe.authorizer);
                    let result =
                        set.result(matched.is_some(), authorizer, attributes, &stopped_check);
                    if let Some(provider) =
                        set.provider.filter(|_| result == RbacResult::Asked(None))
                        && let Some(edited) = with_returned_headers(
                            attributes.http.as_ref(),
                            provider,
                            &probe.authorizer,
                        )
                    {
                        before_edits.push((steps.len(), attributes.clone()));
                        attributes.http = Some(edited);
                    }
                    steps.push(FilterResult::Rules { set, matched, result });
                    let status = match result {
                        RbacResult::Denied if !set.dry_run => 403,
                        RbacResult::Asked(Some(status))
                        | RbacResult::Unreachable(Some(status))
                        | RbacResult::Stopped(Some(status)) => status,
                        _ => continue,
                    };
                    let reason = match (matched.map(|rule| rule.id.clone()), result) {
                        (None, _) => Reason::NoAllowMatched,
                        (
                            Some(rule),
                            RbacResult::Asked(_)
                            | RbacResult::Unreachable(_)
                            | RbacResult::Stopped(_),
                        ) => Reason::Authorizer(rule),
                        (Some(rule), _) => Reason::Rule(rule),
                    };
                    return Err((reason, status));
                }
            }
        }
        Ok(())
    }
}

impl<'m> RbacFilter<'m> {
    /// In the order in which Envoy tries them.
    pub fn rules(&self) -> &[Arc<Rule<'m>>] {
        &self.prepared.rules
    }

    /// Envoy does not ask the authorizer about a request that has no route.
    fn result(
        &self,
        matched: bool,
        authorizer: Option<&AuthorizerReply>,
        seen: &Attributes,
        stopped_check: impl Fn(&ExtensionProvider, &Attributes) -> Option<u16>,
    ) -> RbacResult {
        match (self.action, matched, self.provider) {
            (Action::Custom, true, Some(provider)) => {
                let status = provider.status_on_error.as_ref().and_then(|code| code.parse().ok());
                let ignored = provider.http.is_some()
                    && seen.behaviour.has(BehaviourChange::StatusOnErrorIgnored);
                let on_error = Some(status.filter(|_| !ignored).unwrap_or(403))
                    .filter(|_| !provider.fail_open);
                match authorizer.map(AuthorizerReply::status) {
                    None => RbacResult::Unasked,
                    Some(_) if !self.reaches_provider => RbacResult::Unreachable(on_error),
                    // To a gRPC client, a denial of the check itself is an error.
                    Some(_) if let Some(status) = stopped_check(provider, seen) => {
                        let is_denial = provider.http.is_some() && status < 500;
                        RbacResult::Stopped(if is_denial { Some(status) } else { on_error })
                    }
                    Some(Some(200)) => RbacResult::Asked(None),
                    Some(Some(500..)) if provider.http.is_some() => RbacResult::Asked(on_error),
                    Some(Some(status)) => RbacResult::Asked(Some(status)),
                    Some(None) => RbacResult::Asked(on_error),
                }
            }
            (Action::Custom | Action::Deny, true, _) | (Action::Allow, false, _) => {
                RbacResult::Denied
            }
            _ => RbacResult::Passed,
        }
    }
}

/// The request with the headers of an authorizer that allows it, if it returns any. Envoy takes all
/// of a gRPC provider's, and those of an HTTP provider's that `headersToUpstreamOnAllow` lists.
fn with_returned_headers(
    request: Option<&HttpRequest>,
    provider: &ExtensionProvider,
    reply: &AuthorizerReply,
) -> Option<HttpRequest> {
    let returned = reply.headers(jwt::RETURNED_TOKEN_TEXT);
    let mut request =
        request.filter(|_| reply.status() == Some(200) && !returned.is_empty())?.clone();
    for (name, value) in returned {
        let lists =
            |pattern: &String| StringMatch::new(&pattern.to_ascii_lowercase()).matches(&name);
        if provider.http.as_ref().is_none_or(|http| http.to_upstream_on_allow.iter().any(lists)) {
            request.set(&name, &value);
        }
    }
    Some(request)
}

fn rbac_filters<'m>(
    mesh: &'m Mesh,
    prepared: &PreparedRules<'m>,
    workload: &'m Workload,
    action: Action,
) -> Vec<RbacFilter<'m>> {
    let policies =
        workload.policies.iter().map(|policy| &**policy).filter(|policy| policy.action == action);
    let policies = policies.filter(|policy| reaches(workload.kind, policy));
    let set = |dry_run: bool,
               provider: Option<&'m ExtensionProvider>,
               policies: Vec<&'m AuthorizationPolicy>| {
        let reaches_provider =
            provider.is_some_and(|provider| mesh.reaches_provider(workload, provider));
        (!policies.is_empty()).then(|| RbacFilter {
            action,
            dry_run,
            prepared: prepared.set(workload.kind, &policies),
            policies,
            provider,
            reaches_provider,
        })
    };
    if action != Action::Custom {
        let filter_for = |dry_run| {
            set(
                dry_run,
                None,
                policies.clone().filter(|policy| policy.dry_run == dry_run).collect(),
            )
        };
        return [true, false].into_iter().filter_map(filter_for).collect();
    }
    let provider_of = |policy: &'m AuthorizationPolicy| {
        policy.provider.as_ref().map_or("", |name| name.value.as_str())
    };
    let names: BTreeSet<_> = policies.clone().map(provider_of).collect();
    let for_provider = |&name: &&str| {
        let provider = mesh.provider(name).filter(|_| names.len() == 1);
        set(
            false,
            provider,
            policies.clone().filter(|policy| provider_of(policy) == name).collect(),
        )
    };
    names.iter().filter_map(for_provider).collect()
}
