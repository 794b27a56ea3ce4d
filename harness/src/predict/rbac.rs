//! The one evaluator of AuthorizationPolicy rules, on an HTTP chain and on a TCP chain.

mod prepared;
mod shortlist;
mod ztunnel;

pub(crate) use prepared::{PreparedRules, RuleSet};
pub(crate) use shortlist::Shortlist;
pub(crate) use ztunnel::{needs_a_waypoint, reaches};

use super::attributes::Attributes;
use super::values::ValueMatcher;
use crate::input::objects::{self, Action, Attribute, AuthorizationPolicy, Constraint, MeshConfig};
use crate::mesh::WorkloadKind;
use crate::model::RuleRef;
use crate::model::source::Spanned;

/// A list of more values than this is indexed.
const SHORT_LIST: usize = 16;

/// Whether a TCP chain has nothing to match the attribute against.
pub(crate) fn is_http_only(attribute: &Attribute) -> bool {
    use Attribute::*;
    matches!(
        attribute,
        Host | Method | Path | RequestPrincipal | Header(_) | Audiences | Presenter | Claim(_)
    )
}

/// A rule with its values ready to be tried. It matches when any of its `from` clauses does, any
/// of its `to` clauses, and all of `when`.
pub(crate) struct Rule<'m> {
    pub id: RuleRef,
    pub policy: &'m AuthorizationPolicy,
    pub written: &'m objects::Rule,
    pub from: Vec<Clause<'m>>,
    pub to: Vec<Clause<'m>>,
    pub when: Clause<'m>,
    /// The constraint for which istiod drops the whole rule from an HTTP chain.
    dropped_on_http: Option<&'m Constraint>,
    dropped_on_tcp: Option<&'m Constraint>,
}

/// Constraints that must all admit a request.
pub(crate) type Clause<'m> = Vec<ConstraintMatcher<'m>>;

/// Whether the ports that a clause names or excepts leave this one in.
pub(crate) fn admits_port(clause: &Clause, port: u16) -> bool {
    let on_ports = clause.iter().filter(|matcher| matcher.constraint.attribute == Attribute::Port);
    let mut lists = on_ports.flat_map(ConstraintMatcher::lists);
    lists.all(|list| list.usable.is_empty() || list.has_port(port) != list.negated)
}

/// What a rule makes of a request.
#[derive(Debug)]
pub(crate) enum RuleResult<'m> {
    Matches,
    /// The constraints that fail: those of the nearest `from` and `to` clauses, and of `when`.
    Misses(Vec<&'m Constraint>),
    /// The rule is not on this chain at all, because of this constraint.
    Dropped(&'m Constraint),
}

/// A field and its negation, such as `paths` and `notPaths`, or one `when` condition.
pub(crate) struct ConstraintMatcher<'m> {
    pub constraint: &'m Constraint,
    pub values: ValueList<'m>,
    pub not_values: ValueList<'m>,
    pub standing: Standing,
}

/// What becomes of a constraint on its way to ztunnel. An Envoy's are all read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Read,
    LeftOut,
    /// Nothing of its clause is left.
    Void,
}

/// The values of one field.
pub(crate) struct ValueList<'m> {
    pub negated: bool,
    pub written: &'m [Spanned<String>],
    /// Those that istiod can use.
    usable: Vec<(ValueMatcher, &'m Spanned<String>)>,
    /// Of their positions, if they are many.
    shortlist: Option<Box<Shortlist>>,
}

impl<'m> ValueList<'m> {
    fn new(
        written: &'m [Spanned<String>],
        negated: bool,
        read: impl Fn(&str) -> Option<ValueMatcher>,
    ) -> Self {
        let usable: Vec<_> =
            written.iter().filter_map(|value| Some((read(value)?, value))).collect();
        let shortlist = (usable.len() > SHORT_LIST).then(|| {
            let mut shortlist = Box::<Shortlist>::default();
            usable.iter().enumerate().for_each(|(at, (value, _))| shortlist.add_value(at, value));
            shortlist
        });
        Self { negated, written, usable, shortlist }
    }

    pub fn matchers(&self) -> impl Iterator<Item = &ValueMatcher> {
        self.usable.iter().map(|(matcher, _)| matcher)
    }

    /// Each of those with its text.
    pub fn usable(&self) -> impl Iterator<Item = (&ValueMatcher, &str)> {
        self.usable.iter().map(|(matcher, value)| (matcher, value.as_str()))
    }

    pub fn has_port(&self, port: u16) -> bool {
        self.matchers().any(|matcher| matches!(matcher, ValueMatcher::Port(own) if *own == port))
    }

    /// The first value that matches the request.
    pub fn matching(&self, attributes: &Attributes) -> Option<&'m Spanned<String>> {
        let matches = |at: &usize| self.usable[*at].0.matches(attributes);
        let found = match &self.shortlist {
            Some(shortlist) => shortlist.of(attributes).into_iter().find(matches),
            None => (0..self.usable.len()).find(matches),
        };
        found.map(|at| self.usable[at].1)
    }

    pub fn admits(&self, attributes: &Attributes) -> bool {
        self.usable.is_empty() || self.matching(attributes).is_some() != self.negated
    }
}

impl<'m> ConstraintMatcher<'m> {
    fn new(constraint: &'m Constraint, policy: &AuthorizationPolicy, mesh: &MeshConfig) -> Self {
        Self::with(constraint, |value| {
            ValueMatcher::new(&constraint.attribute, value, &policy.meta.namespace, mesh)
        })
    }

    fn with(constraint: &'m Constraint, read: impl Fn(&str) -> Option<ValueMatcher>) -> Self {
        Self {
            constraint,
            values: ValueList::new(&constraint.values, false, &read),
            not_values: ValueList::new(&constraint.not_values, true, &read),
            standing: Standing::Read,
        }
    }

    /// Whether it reads HTTP, and the chain is TCP. istiod leaves such a field out of any rule but
    /// an ALLOW, so what remains can match more connections than the author meant.
    pub fn is_left_out(&self, attributes: &Attributes) -> bool {
        self.standing != Standing::Read
            || attributes.http.is_none() && is_http_only(&self.constraint.attribute)
    }

    pub fn admits(&self, attributes: &Attributes) -> bool {
        match self.is_left_out(attributes) {
            true => self.standing != Standing::Void,
            false => self.values.admits(attributes) && self.not_values.admits(attributes),
        }
    }

    pub fn lists(&self) -> [&ValueList<'m>; 2] {
        [&self.values, &self.not_values]
    }

    /// Those of both lists.
    pub fn matchers(&self) -> impl Iterator<Item = &ValueMatcher> {
        self.lists().into_iter().flat_map(ValueList::matchers)
    }
}

impl<'m> Rule<'m> {
    /// The rule as the proxy in front of a workload of that kind has it.
    pub fn at(
        kind: WorkloadKind,
        policy: &'m AuthorizationPolicy,
        index: usize,
        mesh: &MeshConfig,
    ) -> Self {
        match kind {
            WorkloadKind::Ambient => Self::at_ztunnel(policy, index, mesh),
            _ => Self::new(policy, index, mesh),
        }
    }

    /// Every rule of `policy`, in order.
    pub fn all(policy: &'m AuthorizationPolicy, mesh: &MeshConfig) -> impl Iterator<Item = Self> {
        (0..policy.rules.len()).map(move |index| Self::new(policy, index, mesh))
    }

    pub fn new(policy: &'m AuthorizationPolicy, index: usize, mesh: &MeshConfig) -> Self {
        let written = &policy.rules[index];
        let clause = |constraints: &'m [Constraint]| -> Clause {
            let matcher = |constraint| ConstraintMatcher::new(constraint, policy, mesh);
            constraints.iter().map(matcher).collect()
        };
        let clauses = |clauses: &'m [objects::Clause]| -> Vec<_> {
            clauses.iter().map(|written| clause(&written.constraints)).collect()
        };
        let (from, to, when) =
            (clauses(&written.from), clauses(&written.to), clause(&written.when));

        // If any value of an ALLOW rule cannot be translated, istiod drops the whole rule. Other
        // actions lose only that part. See `checkError` in
        // istio/pilot/pkg/security/authz/model/model.go.
        let allows = policy.action == Action::Allow;
        let is_fatal = |matcher: &&ConstraintMatcher| {
            let lost_a_value = |list: &&ValueList| list.usable.len() < list.written.len();
            matcher.constraint.attribute == Attribute::Unknown
                || allows && matcher.lists().iter().any(lost_a_value)
        };
        let mut matchers = from.iter().chain(&to).flatten().chain(&when);
        let dropped_on_http = matchers.find(is_fatal).map(|matcher| matcher.constraint);
        let needs_http = |constraint: &&Constraint| allows && is_http_only(&constraint.attribute);
        let dropped_on_tcp = dropped_on_http.or_else(|| written.constraints().find(needs_http));

        let id = RuleRef { policy: policy.meta.id.clone(), index };
        Self { id, policy, written, from, to, when, dropped_on_http, dropped_on_tcp }
    }

    /// Every constraint of the rule: those of `from`, of `to`, then of `when`.
    pub fn constraints(&self) -> impl Iterator<Item = &ConstraintMatcher<'m>> {
        self.from.iter().chain(&self.to).flatten().chain(&self.when)
    }

    /// Whether the ports that it names or excepts leave this one in.
    pub fn admits_port(&self, port: u16) -> bool {
        let all = |clause: &Clause| admits_port(clause, port);
        all(&self.when) && (self.to.is_empty() || self.to.iter().any(all))
    }

    /// The constraint for which the rule is not on an HTTP chain, or not on a TCP chain.
    pub fn dropped_by(&self, on_http: bool) -> Option<&'m Constraint> {
        if on_http { self.dropped_on_http } else { self.dropped_on_tcp }
    }

    /// As [`Self::evaluate`], without the cost of the reason.
    pub fn matches(&self, attributes: &Attributes) -> bool {
        let all = |clause: &Clause| clause.iter().all(|matcher| matcher.admits(attributes));
        let any = |clauses: &[Clause]| clauses.is_empty() || clauses.iter().any(all);
        self.dropped_by(attributes.http.is_some()).is_none()
            && any(&self.to)
            && any(&self.from)
            && all(&self.when)
    }

    pub fn evaluate(&self, attributes: &Attributes) -> RuleResult<'m> {
        if let Some(constraint) = self.dropped_by(attributes.http.is_some()) {
            return RuleResult::Dropped(constraint);
        }
        let failing = |clause: &Clause<'m>| -> Vec<&'m Constraint> {
            let failed = clause.iter().filter(|matcher| !matcher.admits(attributes));
            failed.map(|matcher| matcher.constraint).collect()
        };
        let nearest = |clauses: &[Clause<'m>]| {
            clauses.iter().map(failing).min_by_key(Vec::len).unwrap_or_default()
        };
        let failed = [nearest(&self.from), nearest(&self.to), failing(&self.when)].concat();
        if failed.is_empty() { RuleResult::Matches } else { RuleResult::Misses(failed) }
    }

    /// Of several rules that match, Envoy names the one for which this is first in byte order.
    pub fn rbac_policy_name(&self) -> String {
        let meta = &self.policy.meta;
        format!("ns[{}]-policy[{}]-rule[{}]", meta.namespace, meta.name, self.id.index)
    }
}
