//! The filters of one proxy in their order, with those that are absent or never reached.

use serde::Serialize;

use super::rules::RuleTrace;
use super::{Location, edits};
use crate::input::objects::{Action, AuthorizationPolicy, MtlsMode};
use crate::mesh::{Mesh, Workload, WorkloadKind};
use crate::model::{Answer, AuthorizerReply, Keyword, Text, some_of};
use crate::predict::rbac::Rule;
use crate::predict::{FilterResult, HopTrace, RbacResult, TokenResult, filter_order};

const JWT: &str = "JWT";

crate::model::keywords! {
    /// What a step did with a request. A dry-run step only records it.
    Outcome {
        Passed = "passed",
        Denied = "denied",
        /// Nothing is configured for the step.
        Absent = "absent",
        /// It is configured, and is not on this filter chain.
        Skipped = "skipped",
        NotReached = "not-reached",
    }
}

/// One filter's part in the verdict.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StepTrace {
    /// `JWT`, or an action.
    pub step: &'static str,
    pub dry_run: bool,
    pub outcome: Outcome,
    pub detail: String,
    /// One sentence for each header or token that the step added, removed or left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<String>,
    pub policies: Vec<PolicyTrace>,
}

/// A policy that applies. Its rules are listed only if the request reached them.
#[derive(Serialize)]
pub(super) struct PolicyTrace {
    pub policy: Text,
    #[serde(flatten)]
    pub location: Location,
    pub rules: Vec<RuleTrace>,
}

pub(super) fn trace(mesh: &Mesh, hop: &HopTrace, reply: &AuthorizerReply) -> Vec<StepTrace> {
    let workload = hop.proxy;
    let order = filter_order(workload);
    let removed = Action::ALL.iter().copied().map(Some).filter(|action| !order.contains(action));
    let filters = order.iter().copied().chain(removed);

    // ztunnel denies plaintext under STRICT before it tries any other policy.
    let is_unidentified = hop.attributes.peer.is_none()
        && workload.mtls.on(hop.attributes.destination.port()) == MtlsMode::Strict;
    let (mut steps, mut stopped) =
        (Vec::new(), workload.kind == WorkloadKind::Ambient && is_unidentified);
    for filter in filters {
        let before = steps.len();
        for (position, step) in hop.steps.iter().enumerate() {
            let attributes = hop.before_step(position);
            let requests = attributes
                .http
                .as_ref()
                .zip(hop.before_step(position + 1).http.as_ref())
                .map(<[_; 2]>::from);
            match step {
                FilterResult::Token(result) if filter.is_none() => {
                    let edits = requests
                        .map(|requests| edits::of_token(&mesh.credentials, workload, requests));
                    steps.push(StepTrace {
                        edits: edits.unwrap_or_default(),
                        ..token_step(workload, *result)
                    });
                }
                FilterResult::Rules { set, matched, result } if filter == Some(set.action) => {
                    let (outcome, detail) =
                        verdict_of(set.action, &set.policies, *matched, *result);
                    let policies = set.policies.iter().map(|policy| {
                        let rules = (0..policy.rules.len())
                            .map(|index| Rule::at(workload.kind, policy, index, &mesh.config));
                        PolicyTrace::of(
                            policy,
                            rules
                                .map(|rule| RuleTrace::of(&rule, attributes, &mesh.credentials))
                                .collect(),
                        )
                    });
                    let (step, dry_run) = (set.action.keyword(), set.dry_run);
                    let policies = policies.collect();
                    let allowing =
                        set.provider.filter(|_| *result == RbacResult::Asked(None)).zip(requests);
                    let edits = allowing.map(|(provider, requests)| {
                        edits::of_authorizer(&mesh.credentials, provider, reply, requests)
                    });
                    steps.push(StepTrace {
                        step,
                        dry_run,
                        outcome,
                        detail,
                        edits: edits.unwrap_or_default(),
                        policies,
                    });
                }
                _ => {}
            }
        }
        if steps.len() == before {
            steps.extend(steps_not_run(workload, filter, stopped));
        }
        stopped |=
            steps[before..].iter().any(|step| step.outcome == Outcome::Denied && !step.dry_run);
    }
    steps
}

fn verdict_of(
    action: Action,
    policies: &[&AuthorizationPolicy],
    matched: Option<&Rule>,
    result: RbacResult,
) -> (Outcome, String) {
    let stops = matches!(
        result,
        RbacResult::Denied
            | RbacResult::Asked(Some(_))
            | RbacResult::Unreachable(Some(_))
            | RbacResult::Stopped(Some(_))
    );
    let outcome = if stops { Outcome::Denied } else { Outcome::Passed };
    let Some(Rule { id, policy, .. }) = matched else {
        let empty = policies.iter().all(|policy| policy.rules.is_empty());
        let detail = if empty { "there is no rule that could match" } else { "no rule matches" };
        return (outcome, detail.into());
    };
    let provider = policy.provider.as_ref().map_or("", |name| name.as_str());
    let effect = match (action, result) {
        (_, RbacResult::Unreachable(_)) => {
            format!(", but the proxy does not see the service and port of `{provider}`")
        }
        (_, RbacResult::Stopped(_)) => {
            format!(", but the sidecar of `{provider}` does not let the check through")
        }
        (_, RbacResult::Asked(None)) => format!(", and `{provider}` allows it"),
        (_, RbacResult::Asked(Some(_))) => format!(", and `{provider}` does not allow it"),
        (_, RbacResult::Unasked) => {
            format!(", but the request has no route, so `{provider}` is not asked")
        }
        (Action::Custom, _) => {
            format!(", and its provider `{provider}` is unknown, invalid or one of several")
        }
        (Action::Audit, _) => ", which marks the request and decides nothing".into(),
        _ => String::new(),
    };
    (outcome, format!("{id} matches{effect}"))
}

fn token_step(workload: &Workload, result: TokenResult) -> StepTrace {
    let rules = &workload.jwt_rules;
    let detail = match result {
        TokenResult::Verified => "the token is verified".into(),
        TokenResult::Missing => "no token is found, which is no error".into(),
        TokenResult::Preflight => "a CORS preflight is not checked".into(),
        TokenResult::Malformed => "the token is not a well-formed JWT".into(),
        TokenResult::Expired => "the token has expired".into(),
        TokenResult::Forged => "the token's signature is wrong".into(),
        TokenResult::UnknownIssuer => {
            let issuers = rules.iter().map(|rule| format!("`{}` ({})", rule.issuer, rule.span));
            format!("the token's issuer is none of {}", some_of(issuers))
        }
        TokenResult::WrongAudience => {
            let audiences = rules
                .iter()
                .flat_map(|rule| &rule.audiences)
                .map(|audience| format!("`{audience}`"));
            format!(
                "the token's audience is not one that its issuer's rule lists ({})",
                some_of(audiences)
            )
        }
    };
    let outcome = if result.status().is_some() { Outcome::Denied } else { Outcome::Passed };
    StepTrace {
        step: JWT,
        dry_run: false,
        outcome,
        detail,
        edits: Vec::new(),
        policies: Vec::new(),
    }
}

/// The steps for a filter that did not evaluate the request, with the reason. `None` stands for the
/// JWT filter.
fn steps_not_run(workload: &Workload, filter: Option<Action>, stopped: bool) -> Vec<StepTrace> {
    let is_ztunnel = workload.kind == WorkloadKind::Ambient;
    let (outcome, detail) = match (filter, &workload.chain) {
        (Some(action), Some(chain)) if !chain.contains(&action) => {
            (Outcome::Skipped, "the case's `chain` leaves it out")
        }
        _ if stopped => (Outcome::NotReached, "an earlier step stopped the request"),
        _ if is_ztunnel => {
            (Outcome::Skipped, "istiod does not send such a policy to ztunnel; it needs a waypoint")
        }
        (Some(_), _) => (Outcome::Skipped, "an HTTP provider cannot authorize TCP connections"),
        (None, _) => (Outcome::Skipped, "a TCP chain reads no token"),
    };
    let step = |dry_run, outcome, detail: &str, policies| {
        let step = filter.map_or(JWT, Action::keyword);
        StepTrace { step, dry_run, outcome, detail: detail.into(), edits: Vec::new(), policies }
    };
    let step_for = |dry_run: bool| {
        let policies = (workload.policies.iter())
            .filter(|policy| Some(policy.action) == filter && policy.dry_run == dry_run)
            .map(|policy| PolicyTrace::of(policy, Vec::new()));
        let policies: Vec<_> = policies.collect();
        (!policies.is_empty()).then(|| step(dry_run, outcome, detail, policies))
    };
    let steps: Vec<_> = [true, false].into_iter().filter_map(step_for).collect();
    let (outcome, detail) = match filter {
        _ if !steps.is_empty() => return steps,
        Some(_) => (Outcome::Absent, "no policy"),
        None if is_ztunnel => (Outcome::Absent, "ztunnel reads no token"),
        None if workload.jwt_rules.is_empty() => (Outcome::Absent, "no RequestAuthentication"),
        None => (outcome, detail),
    };
    vec![step(false, outcome, detail, Vec::new())]
}

impl PolicyTrace {
    fn of(policy: &AuthorizationPolicy, rules: Vec<RuleTrace>) -> Self {
        Self { policy: policy.meta.id.clone(), location: Location::from(&policy.meta.span), rules }
    }
}

impl StepTrace {
    pub fn rules(&self) -> impl DoubleEndedIterator<Item = &RuleTrace> {
        self.policies.iter().flat_map(|policy| &policy.rules)
    }

    /// For the step that stopped the request.
    pub fn why_stopped(&self, answer: &Answer) -> String {
        let (at, detail) = (answer.at.as_deref().unwrap_or_default(), &self.detail);
        match (self.step, answer.policy()) {
            (JWT, _) => format!("at {at}, {detail}"),
            (action, Some(_)) => format!("at {at}, the {action} policy {detail}"),
            (_, None) => format!("at {at}, an ALLOW policy applies and {detail}"),
        }
    }
}
