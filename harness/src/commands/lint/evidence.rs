//! What a request must show to bear a finding out.

use super::context::{InboundPort, RuleContext};
use super::identity::takes_plaintext;
use super::meant::{Meant, instance};
use super::routes::GatewayRoute;
use crate::analysis::reads_token;
use crate::input::objects::{Action, Attribute, Constraint, Rule, is_identity};
use crate::mesh::{Mesh, Workload};
use crate::model::{DryRun, Verdict};
use crate::predict::{
    FilterResult, HopTrace, Prediction, RbacResult, RuleResult, is_http_only, rbac,
};

/// How many ports and gateways a finding is tried on.
pub(super) const MAX_PORTS: usize = 8;
/// How many other rules of each action a witness is steered past or through.
const MAX_OTHER_RULES: usize = 32;

/// What the rule must do with a witness.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    /// It matches, and that decides.
    Decides,
    /// It misses, for the reason in question alone, and no other rule makes up for it.
    Misses,
    /// It matches, and a DENY comes first.
    Overruled,
    /// It is a CUSTOM rule, and denies without asking anybody.
    DeniesUnasked,
    /// It would match on the other side of a rewrite, and the request gets in.
    RewrittenPast,
    /// It is a CUSTOM rule and matches, and the request gets in with nobody asked.
    Unasked,
    /// It matches a header that a stranger has sent, with no authorizer's consent.
    Forged,
}

/// What to look for, and where.
pub(super) struct Evidence<'s> {
    pub rule_context: RuleContext<'s>,
    pub effect: Effect,
    /// The constraint that the finding is about.
    focus: Option<&'s Constraint>,
    /// What the request has for the attribute of the focus.
    text: Option<String>,
    /// Whether the cause keeps the rule from seeing any identity, or any token.
    hides_related_fields: bool,
    /// Without them, those that the rule reaches.
    pub ports: Option<Vec<&'s InboundPort<'s>>>,
    /// In place of ports: a route to take, and the paths to try on it.
    pub route: Option<(&'s GatewayRoute<'s>, Vec<String>)>,
    over_tcp: bool,
    pub in_plaintext: bool,
    /// Whether there is no finding without a witness.
    pub is_required: bool,
    or_bad_token: bool,
}

impl<'s> Evidence<'s> {
    pub fn new(rule_context: RuleContext<'s>, effect: Effect) -> Self {
        Self {
            rule_context,
            effect,
            focus: None,
            text: None,
            hides_related_fields: false,
            ports: None,
            route: None,
            over_tcp: false,
            in_plaintext: false,
            is_required: false,
            or_bad_token: false,
        }
    }

    /// For a constraint none of whose values ever matches: a request that has one of them.
    pub fn never_matched(rule_context: RuleContext<'s>, focus: &'s Constraint) -> Self {
        let effect = if focus.values.is_empty() { Effect::Decides } else { Effect::Misses };
        let value = focus.values.iter().chain(&focus.not_values).next();
        let text = value.map(|value| instance(&focus.attribute, value));
        Self { text, hides_related_fields: true, ..Self::new(rule_context, effect).about(focus) }
    }

    pub fn about(self, focus: &'s Constraint) -> Self {
        Self { focus: Some(focus), ..self }
    }

    pub fn with(self, focus: &'s Constraint, text: String) -> Self {
        Self { text: Some(text), ..self.about(focus) }
    }

    pub fn on(self, ports: impl IntoIterator<Item = &'s InboundPort<'s>>) -> Self {
        Self { ports: Some(ports.into_iter().take(MAX_PORTS).collect()), ..self }
    }

    pub fn by_route(self, route: &'s GatewayRoute<'s>, paths: Vec<String>) -> Self {
        Self { route: Some((route, paths)), ..self.required() }
    }

    pub fn over_tcp(self) -> Self {
        Self { over_tcp: true, ..self }
    }

    /// From a caller with no sidecar.
    pub fn in_plaintext(self) -> Self {
        Self { in_plaintext: true, hides_related_fields: true, ..self.required() }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    /// A token that is turned away shows the finding too.
    pub fn or_bad_token(self) -> Self {
        Self { or_bad_token: true, ..self }
    }

    pub fn meant(&self, workload: &Workload) -> Option<Meant> {
        let is_mistaken = |constraint: &Constraint| {
            self.effect != Effect::Forged
                && self.focus.is_some_and(|focus| std::ptr::eq(focus, constraint))
                || self.route.is_some()
                    && matches!(
                        constraint.attribute,
                        Attribute::Path | Attribute::Host | Attribute::Port
                    )
                || (self.in_plaintext || self.effect == Effect::Forged)
                    && is_identity(&constraint.attribute)
        };
        let mut meant = Meant::new(self.rule_context, self.focus, is_mistaken);
        meant.fixed.is_tcp = self.over_tcp;
        if let Some((route, _)) = &self.route {
            meant.take(route);
        }
        if let Some((focus, text)) = self.focus.zip(self.text.as_ref()) {
            let issuers = workload.jwt_rules.iter().map(|rule| &*rule.issuer);
            let issuers: Vec<_> = issuers.filter(|issuer| !issuer.is_empty()).collect();
            meant.set(&focus.attribute, text, &issuers)?;
        }
        Some(meant)
    }

    /// The rule itself, and the first others on the way.
    pub fn rules_at<'w>(&'w self, workloads: impl Iterator<Item = &'w Workload>) -> Vec<&'w Rule> {
        let mut rules = vec![self.rule_context.rule];
        for workload in workloads {
            for action in [Action::Custom, Action::Deny, Action::Allow] {
                let policies = workload.policies.iter().filter(|policy| policy.action == action);
                let others = policies.flat_map(|policy| &policy.rules).filter(|rule| {
                    !std::ptr::eq(*rule, self.rule_context.rule)
                        && (!self.in_plaintext || takes_plaintext(rule))
                });
                rules.extend(others.take(MAX_OTHER_RULES));
            }
        }
        rules
    }

    /// Whether the request gets in, and the rule would have stopped it or had it checked but for a route.
    pub fn is_routed_past(
        &self,
        mesh: &Mesh,
        Prediction { answer, hops, routes, .. }: &Prediction,
    ) -> bool {
        let RuleContext { rule, matcher, policy, .. } = self.rule_context;
        let is_unasked = |step: &FilterResult| matches!(step, FilterResult::Rules { matched: Some(matched), result: RbacResult::Unasked, .. } if std::ptr::eq(matched.written, rule));
        let would_match = |hop: &HopTrace| {
            routes.iter().filter_map(|step| step.edit.as_deref()).flatten().any(|other| {
                let mut attributes = hop.attributes.clone();
                attributes
                    .http
                    .as_mut()
                    .map(|http| (http.path, http.host) = (other.path.clone(), other.host.clone()))
                    .is_some()
                    && matcher.matches(&attributes)
            })
        };
        let mut own = hops.iter().filter(|hop| {
            mesh[hop.workload].policies.iter().any(|other| other.meta.id == policy.meta.id)
        });
        answer.verdict == Verdict::Allow
            && own.any(|hop| {
                if self.effect == Effect::Unasked {
                    hop.steps.iter().any(is_unasked)
                } else {
                    would_match(hop)
                }
            })
    }

    pub fn is_shown_by(&self, Prediction { answer, hops, .. }: &Prediction, at: &Workload) -> bool {
        let Some(hop) = hops.last().filter(|hop| hop.workload == at.id) else { return false };
        // A TCP chain ignores the field whatever it holds, which shows nothing about its values.
        if hop.attributes.http.is_none()
            && self.focus.is_some_and(|focus| is_http_only(&focus.attribute))
        {
            return false;
        }
        if answer.verdict == Verdict::BadToken {
            return self.or_bad_token;
        }
        let RuleContext { policy, rule, matcher, .. } = self.rule_context;
        let is_ours = |other: &rbac::Rule| std::ptr::eq(other.written, rule);
        let first_match = hop.steps.iter().find_map(|step| match step {
            FilterResult::Rules { set, matched, .. } => {
                set.rules().iter().map(|rule| &**rule).any(is_ours).then_some(*matched)
            }
            FilterResult::Token(_) => None,
        });
        let is_denied = answer.verdict == Verdict::Deny;
        let Some(first_match) = first_match else {
            return self.effect == Effect::Overruled
                && is_denied
                && matcher.matches(&hop.attributes);
        };
        let allows = policy.action == Action::Allow;
        let verdict_follows = |matched: bool| match policy.action {
            Action::Audit => true,
            _ if self.in_plaintext && is_denied => false,
            _ if policy.dry_run => (answer.dry_run == DryRun::Allow) == (matched == allows),
            _ if matched == allows => answer.verdict == Verdict::Allow,
            _ => is_denied,
        };
        match self.effect {
            Effect::Decides | Effect::Forged => {
                first_match.is_some_and(is_ours) && verdict_follows(true)
            }
            Effect::Misses => {
                first_match.is_none()
                    && verdict_follows(false)
                    && self.explains(matcher.evaluate(&hop.attributes))
            }
            Effect::DeniesUnasked => {
                first_match.is_some_and(is_ours) && is_denied && !answer.authorizer_called
            }
            Effect::Overruled | Effect::RewrittenPast | Effect::Unasked => false,
        }
    }

    /// Whether the rule misses because of the finding, and of nothing else.
    fn explains(&self, result: RuleResult) -> bool {
        let is_to_blame = |failed: &&Constraint| {
            self.focus.is_some_and(|focus| {
                let both = |test: fn(&Attribute) -> bool| {
                    test(&focus.attribute) && test(&failed.attribute)
                };
                focus.attribute == failed.attribute
                    || self.hides_related_fields && (both(is_identity) || both(reads_token))
            })
        };
        match result {
            RuleResult::Matches => false,
            RuleResult::Misses(failed) => failed.iter().all(is_to_blame),
            RuleResult::Dropped(cause) => self.over_tcp && is_http_only(&cause.attribute),
        }
    }
}
