//! Looks for a request that shows a finding. Each guess counts only once the prediction agrees.

use std::sync::Arc;

use serde_json::Value;

use super::context::{InboundPort, RuleContext, admits, holds};
use super::finding::Candidate;
use super::sketch::{Sketch, Someone, instance};
use crate::input::objects::{
    Action, Attribute, AuthorizationPolicy, Clause, Constraint, Rule, is_identity,
};
use crate::mesh::Mesh;
use crate::model::{Answer, AuthorizerReply, DEFAULT_ENVOY, DryRun, Probe, Token, Verdict};
use crate::plan;
use crate::predict::{FilterResult, Prediction, Predictor, RuleResult, is_http_only, rbac};

/// How many listeners a request is tried on, and with how many ALLOW rules' values.
const MAX_LISTENERS: usize = 8;
const MAX_COMPANIONS: usize = 8;

/// A request, and what is predicted to become of it.
pub(super) struct Witness {
    pub request: Vec<(&'static str, Value)>,
    pub token: Option<Arc<Token>>,
    pub answer: Answer,
}

/// What a witness must show of its rule.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Aim {
    /// The rule matches, and that decides.
    Caught,
    /// The rule misses, for the reason in question alone, and no other rule makes up for it.
    Missed,
    /// The rule matches, and a DENY comes first.
    Overruled,
    /// The CUSTOM rule denies without asking anybody.
    DeniedUnasked,
}

/// What to look for, and where.
pub(super) struct Quest<'s> {
    rule_context: RuleContext<'s>,
    aim: Aim,
    /// The constraint that the finding is about.
    focus: Option<&'s Constraint>,
    /// What the request has for the focus's attribute.
    text: Option<String>,
    /// Without them, those that the rule reaches.
    listeners: Option<Vec<&'s InboundPort<'s>>>,
    tcp: bool,
    plaintext: bool,
    bad_token: bool,
}

impl<'s> Quest<'s> {
    pub fn new(rule_context: RuleContext<'s>, aim: Aim) -> Self {
        let (focus, text, listeners) = (None, None, None);
        Self {
            rule_context,
            aim,
            focus,
            text,
            listeners,
            tcp: false,
            plaintext: false,
            bad_token: false,
        }
    }

    /// For a constraint none of whose values is ever hit: a request that has one of them.
    pub fn never_hit(rule_context: RuleContext<'s>, focus: &'s Constraint) -> Self {
        match (focus.values.first(), focus.not_values.first()) {
            (None, Some(excluded)) => Self::new(rule_context, Aim::Caught)
                .with(focus, instance(&focus.attribute, excluded)),
            _ => Self::new(rule_context, Aim::Missed).about(focus),
        }
    }

    pub fn about(self, focus: &'s Constraint) -> Self {
        Self { focus: Some(focus), ..self }
    }

    pub fn with(self, focus: &'s Constraint, text: String) -> Self {
        Self { text: Some(text), ..self.about(focus) }
    }

    pub fn on(self, listeners: impl IntoIterator<Item = &'s InboundPort<'s>>) -> Self {
        Self { listeners: Some(listeners.into_iter().take(MAX_LISTENERS).collect()), ..self }
    }

    pub fn over_tcp(self) -> Self {
        Self { tcp: true, ..self }
    }

    /// From a caller with no sidecar. Without such a witness there is no finding.
    pub fn in_plaintext(self) -> Self {
        Self { plaintext: true, ..self }
    }

    /// A token that is turned away shows the finding too.
    pub fn or_bad_token(self) -> Self {
        Self { bad_token: true, ..self }
    }

    /// A request for the rule on `listener`, laid over `sketch`.
    fn sketch(&self, mut sketch: Sketch, listener: &InboundPort) -> Sketch {
        let RuleContext { policy, rule, .. } = self.rule_context;
        meet(&mut sketch, (policy, rule), listener, self.focus);
        if let Some((focus, text)) = self.focus.zip(self.text.as_ref()) {
            sketch.set(&focus.attribute, text, &policy.meta.namespace);
        }
        sketch
    }

    fn callers(&self, listener: &InboundPort) -> &'static [Someone] {
        let names_a_caller = self.rule_context.rule.reads_identity();
        match listener.server {
            _ if self.plaintext => &[Someone::Unmeshed],
            Some(_) if !names_a_caller => &[Someone::Unmeshed, Someone::Stranger],
            _ => &[Someone::Stranger, Someone::Neighbour],
        }
    }

    fn is_shown_by(&self, Prediction { answer, hops, .. }: &Prediction) -> bool {
        let Some(hop) = hops.last() else { return false };
        // A TCP chain ignores the field whatever it holds, which shows nothing about its values.
        if hop.attributes.http.is_none() && self.focus.is_some_and(|it| is_http_only(&it.attribute))
        {
            return false;
        }
        if answer.verdict == Verdict::BadToken {
            return self.bad_token;
        }
        let RuleContext { policy, rule, .. } = self.rule_context;
        let is_ours = |it: &&rbac::Rule| std::ptr::eq(it.written, rule);
        let judged = hop.steps.iter().find_map(|step| match step {
            FilterResult::Rules { set, matched, .. } => {
                Some((set.rules.iter().find(is_ours)?, *matched))
            }
            FilterResult::Token(_) => None,
        });
        let is_denied = answer.verdict == Verdict::Deny;
        let Some((model, first)) = judged else {
            let config = &self.rule_context.context.mesh.config;
            let model = || rbac::Rule::all(policy, config).nth(self.rule_context.index);
            return self.aim == Aim::Overruled
                && is_denied
                && model().is_some_and(|it| it.matches(&hop.attributes));
        };
        let caught = first.as_ref().is_some_and(is_ours);
        let missed = || first.is_none() && self.explains(model.evaluate(&hop.attributes));
        let allows = policy.action == Action::Allow;
        let shows = |matched: bool| match policy.action {
            Action::Audit => true,
            _ if self.plaintext && is_denied => false,
            _ if policy.dry_run => (answer.dry_run == DryRun::Allow) == (matched == allows),
            _ if matched == allows => answer.verdict == Verdict::Allow,
            _ => is_denied,
        };
        match self.aim {
            Aim::Caught => caught && shows(true),
            Aim::Missed => missed() && shows(false),
            Aim::DeniedUnasked => caught && is_denied && !answer.authorizer_called,
            Aim::Overruled => false,
        }
    }

    /// Whether the rule misses because of the finding, and of nothing else.
    fn explains(&self, evaluate: RuleResult) -> bool {
        let family = |it: &Attribute| (is_identity(it), super::jwt::reads_token(it));
        let is_to_blame = |it: &&Constraint| {
            self.focus.is_some_and(|focus| {
                let is_kin = family(&focus.attribute) != (false, false)
                    && family(&focus.attribute) == family(&it.attribute);
                focus.attribute == it.attribute || (self.text.is_none() && is_kin)
            })
        };
        match evaluate {
            RuleResult::Matches => false,
            RuleResult::Misses(failed) => failed.iter().all(is_to_blame),
            RuleResult::Dropped(_) => self.tcp,
        }
    }
}

/// Takes the values of one way through a rule: that of `focus`, or else the first for the port.
fn meet(
    sketch: &mut Sketch,
    (policy, rule): (&AuthorizationPolicy, &Rule),
    listener: &InboundPort,
    focus: Option<&Constraint>,
) {
    for entries in [&rule.from, &rule.to] {
        let focused = entries.iter().find(|entry| focus.is_some_and(|it| holds(entry, it)));
        let is_open = |entry: &&Clause| admits(&entry.constraints, listener.port.target_port);
        let entry = focused.or_else(|| entries.iter().find(is_open));
        for constraint in entry.iter().flat_map(|entry| &entry.constraints) {
            sketch.meet(constraint, &policy.meta.namespace);
        }
    }
    rule.when.iter().for_each(|it| sketch.meet(it, &policy.meta.namespace));
}

pub(super) struct Search<'m> {
    mesh: &'m Mesh,
    predictor: Predictor<'m>,
}

impl<'m> Search<'m> {
    pub fn new(mesh: &'m Mesh) -> Self {
        Self { mesh, predictor: Predictor::new(mesh, &DEFAULT_ENVOY) }
    }

    /// False for a finding that stands or falls with its witness, and has none.
    pub fn confirms(&self, candidate: &mut Candidate) -> bool {
        let Some(quest) = candidate.quest.take_if(|quest| quest.plaintext) else { return true };
        candidate.finding.witness = self.find(&quest);
        candidate.finding.witness.is_some()
    }

    pub fn find(&self, quest: &Quest) -> Option<Witness> {
        let reached = || quest.rule_context.reached().take(MAX_LISTENERS).collect();
        let listeners = quest.listeners.clone().unwrap_or_else(reached);
        // What hand-written filters do need not follow from the policies.
        let mut listeners = listeners.into_iter().filter(|it| it.workload.filters.is_none());
        listeners.find_map(|listener| {
            let mut sketches = starts(quest, listener).map(|it| quest.sketch(it, listener));
            sketches.find_map(|sketch| {
                let callers = quest.callers(listener).iter();
                let mut probes =
                    callers.filter_map(|it| sketch.probe(self.mesh, listener, *it, quest.tcp));
                probes.find_map(|probe| self.trial(quest, probe))
            })
        })
    }

    fn trial(&self, quest: &Quest, mut probe: Probe) -> Option<Witness> {
        // An authorizer that says no makes it plain whether it was asked.
        if quest.rule_context.policy.action == Action::Custom && quest.aim != Aim::DeniedUnasked {
            probe.authorizer = AuthorizerReply::Deny;
        }
        let prediction = self.predictor.predict(&probe);
        quest.is_shown_by(&prediction).then(|| Witness {
            request: plan::masked_keys(self.mesh, &probe),
            token: probe.token,
            answer: prediction.answer,
        })
    }
}

/// A blank request, then one for each ALLOW rule, since what slips past a DENY still needs one.
fn starts<'a>(quest: &'a Quest, listener: &'a InboundPort) -> impl Iterator<Item = Sketch> + 'a {
    let needs_allow = quest.aim == Aim::Missed && quest.rule_context.policy.action != Action::Allow;
    let policies = listener.workload.policies.iter().take_while(move |_| needs_allow);
    let allowing = policies.filter(|policy| policy.action == Action::Allow && !policy.dry_run);
    let rules = allowing.flat_map(|policy| policy.rules.iter().map(move |rule| (&**policy, rule)));
    let usable =
        rules.filter(|(_, rule)| !quest.plaintext || super::identity::takes_plaintext(rule));
    let companions = usable.take(MAX_COMPANIONS).map(|rule| {
        let mut sketch = Sketch::default();
        meet(&mut sketch, rule, listener, None);
        sketch
    });
    [Sketch::default()].into_iter().chain(companions)
}
