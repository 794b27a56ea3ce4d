//! The order of evaluation on one proxy: CUSTOM, the token, AUDIT, DENY, ALLOW.

use std::collections::BTreeSet;

use super::http::has_route;
use super::jwt::{self, TokenResult};
use super::rules::RuleModel;
use super::versions::{Change, Quirks};
use super::view::View;
use crate::input::objects::{Action, AuthorizationPolicy, JwtRule, Provider};
use crate::mesh::{Mesh, Workload};
use crate::model::{Authorizer, Probe, RuleRef, Verdict, Word};

/// Everything that guards one workload.
pub(super) struct Guard<'m> {
    stages: Vec<Stage<'m>>,
}

enum Stage<'m> {
    Token(&'m [JwtRule]),
    Rules(RuleSet<'m>),
}

/// The rules that are judged together: one action's enforced ones, or its dry-run ones.
pub(crate) struct RuleSet<'m> {
    pub action: Action,
    pub dry_run: bool,
    /// Those without rules too, which count although they match nothing.
    pub policies: Vec<&'m AuthorizationPolicy>,
    /// In the order in which Envoy tries them.
    pub rules: Vec<RuleModel<'m>>,
    /// Absent for CUSTOM rules that deny outright: their provider is unknown, invalid, or one of
    /// several.
    pub provider: Option<&'m Provider>,
}

/// One thing that a proxy did with a request.
pub(crate) enum Step<'p> {
    Token(TokenResult),
    Rules { set: &'p RuleSet<'p>, matched: Option<&'p RuleModel<'p>>, result: StepResult },
}

/// What a rule set made of a request. A dry-run set's result is recorded and has no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StepResult {
    Passed,
    Denied,
    /// The authorizer was asked; the status is that of its denial, if it came to one.
    Asked(Option<u16>),
    /// A CUSTOM rule matched a request that has no route.
    Unasked,
}

/// How a proxy's filters stopped a request.
pub(super) struct Halt {
    pub verdict: Verdict,
    /// On an HTTP chain.
    pub status: u16,
    pub rule: Option<RuleRef>,
}

impl<'m> Guard<'m> {
    pub fn new(mesh: &'m Mesh, workload: &'m Workload) -> Self {
        let actions = workload.chain.as_deref().unwrap_or(Action::ALL);
        let mut stages = Vec::new();
        let mut token = (!workload.jwt_rules.is_empty()).then(|| Stage::Token(&workload.jwt_rules));
        for &action in actions {
            if action != Action::Custom {
                stages.extend(token.take());
            }
            stages.extend(rule_sets(mesh, workload, action).into_iter().map(Stage::Rules));
        }
        stages.extend(token);
        Self { stages }
    }

    /// Runs the filters on `view`, which the token step may change, and notes each step.
    pub fn run<'p>(
        &'p self,
        probe: &Probe,
        view: &mut View,
        steps: &mut Vec<Step<'p>>,
    ) -> Result<(), Halt> {
        for stage in &self.stages {
            match stage {
                Stage::Token(_) if view.http.is_none() => {}
                Stage::Token(rules) => {
                    let result = jwt::authenticate(rules, probe.token.as_deref(), view);
                    steps.push(Step::Token(result));
                    if let Some(status) = result.status() {
                        return Err(Halt { verdict: Verdict::BadToken, status, rule: None });
                    }
                }
                // An HTTP provider cannot be asked about a connection, so nothing checks it.
                Stage::Rules(RuleSet { provider: Some(provider), .. })
                    if view.http.is_none() && provider.http.is_some() => {}
                Stage::Rules(set) => {
                    let matched = set.rules.iter().find(|rule| rule.matches(view));
                    let routed = view.http.as_ref().is_none_or(has_route);
                    let authorizer = routed.then_some(probe.authorizer);
                    let result = set.result(matched.is_some(), authorizer, view.quirks);
                    steps.push(Step::Rules { set, matched, result });
                    let status = match result {
                        StepResult::Denied if !set.dry_run => 403,
                        StepResult::Asked(Some(status)) => status,
                        _ => continue,
                    };
                    let rule = matched.map(|rule| rule.id.clone());
                    return Err(Halt { verdict: Verdict::Deny, status, rule });
                }
            }
        }
        Ok(())
    }
}

impl RuleSet<'_> {
    /// Envoy does not ask the authorizer about a request that has no route.
    fn result(&self, matched: bool, authorizer: Option<Authorizer>, quirks: Quirks) -> StepResult {
        match (self.action, matched, self.provider) {
            (Action::Custom, true, Some(provider)) => match authorizer {
                None => StepResult::Unasked,
                Some(Authorizer::Allow) => StepResult::Asked(None),
                Some(Authorizer::Deny) => StepResult::Asked(Some(403)),
                Some(Authorizer::Down) => {
                    let status = provider.status_on_error.as_ref().and_then(|it| it.parse().ok());
                    let ignored =
                        provider.http.is_some() && quirks.has(Change::StatusOnErrorIgnored);
                    let status = status.filter(|_| !ignored);
                    StepResult::Asked(Some(status.unwrap_or(403)).filter(|_| !provider.fail_open))
                }
            },
            (Action::Custom | Action::Deny, true, _) | (Action::Allow, false, _) => {
                StepResult::Denied
            }
            _ => StepResult::Passed,
        }
    }
}

fn rule_sets<'m>(mesh: &'m Mesh, workload: &'m Workload, action: Action) -> Vec<RuleSet<'m>> {
    let policies = workload.policies.iter().map(|it| &**it).filter(|it| it.action == action);
    let set = |dry_run: bool, provider, policies: Vec<&'m AuthorizationPolicy>| {
        let mut rules: Vec<_> =
            policies.iter().flat_map(|policy| RuleModel::all(policy, &mesh.config)).collect();
        rules.sort_by_cached_key(RuleModel::entry_name);
        (!policies.is_empty()).then_some(RuleSet { action, dry_run, policies, rules, provider })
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
