//! The state of a search: the clauses that still hold. Whether a constraint holds is for
//! [`crate::predict::rbac`] to say.
//!
//! A request matches few of many rules, so each step costs as much as the clauses that it keeps.

use std::cell::OnceCell;

use super::axes::Axis;
use super::mesh_version::Unfiltered;
use super::rule_table::{ProxyRule, RuleTable};
use crate::input::objects::Action;
use crate::model::Verdict;
use crate::predict::Attributes;
use crate::predict::rbac::{ConstraintMatcher, Shortlist};

/// The numbers of some clauses, ascending.
pub(super) type Holding = Vec<usize>;

/// How far a request gets at each place that has rules: first as it is sent, then at each proxy.
pub(super) type Arrivals = Vec<Option<Arrival>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Arrival {
    reads_http: bool,
    /// Whether its token ends it there, which comes after CUSTOM.
    is_stopped: bool,
}

/// By place, the rules or clauses that are worth trying. Each is made on first use.
pub(super) struct Shortlists {
    /// Of rules.
    connection: OnceCell<Vec<Shortlist>>,
    /// Of the clauses that read each axis.
    axes: Vec<OnceCell<Vec<Shortlist>>>,
}

impl Shortlists {
    pub fn new(table: &RuleTable) -> Self {
        let axes = table.axes.iter().map(|_| OnceCell::new()).collect();
        Self { connection: OnceCell::new(), axes }
    }
}

impl ProxyRule<'_> {
    fn place(&self) -> usize {
        self.proxy.map_or(0, |proxy| proxy + 1)
    }

    fn is_tried(&self, arrivals: &Arrivals) -> bool {
        arrivals[self.place()].is_some_and(|arrival| {
            (!arrival.is_stopped || self.rule.policy.action == Action::Custom)
                && self.rule.dropped_by(arrival.reads_http).is_none()
        })
    }
}

impl<'m> RuleTable<'m> {
    pub fn arrivals(&self, unfiltered: &[Unfiltered]) -> Arrivals {
        let at_proxies = self.proxies.iter().map(|proxy| {
            let Unfiltered { hops, verdict, .. } = &unfiltered[proxy.side];
            *verdict == Some(Verdict::BadToken)
                && hops.last().is_some_and(|((id, _), _)| *id == proxy.workload.id)
        });
        let places = self.places(unfiltered).zip([false].into_iter().chain(at_proxies));
        let arrival = |(seen, is_stopped): (Option<&Attributes>, bool)| {
            Some(Arrival { reads_http: seen?.http.is_some(), is_stopped })
        };
        places.map(arrival).collect()
    }

    fn places<'u>(
        &self,
        unfiltered: &'u [Unfiltered],
    ) -> impl Iterator<Item = Option<&'u Attributes>> + use<'u> {
        [unfiltered[0].sent.as_ref()].into_iter().chain(self.attributes(unfiltered))
    }

    /// The clauses that hold as far as the connection is concerned, of the rules that can match.
    pub fn holding_on_connection(&self, lists: &Shortlists, unfiltered: &[Unfiltered]) -> Holding {
        let lists = lists.connection.get_or_init(|| {
            let mut lists = self.by_place();
            for (at, listed) in self.rules.iter().enumerate() {
                lists[listed.place()].add_rule(at, &listed.rule, |own| self.axis_of(own).is_none());
            }
            lists
        });
        let (arrivals, mut holding) = (self.arrivals(unfiltered), Holding::new());
        for (list, seen) in lists.iter().zip(self.places(unfiltered)) {
            let Some(seen) = seen else { continue };
            let listed = list.of(seen).into_iter().map(|at| &self.rules[at]);
            for rule in listed.filter(|rule| rule.is_tried(&arrivals)) {
                let start = holding.len();
                holding.extend(rule.clauses().filter(|clause| self.admits(*clause, None, seen)));
                if !rule.holds_by(holding[start..].iter()) {
                    holding.truncate(start);
                }
            }
        }
        holding
    }

    /// Of the clauses that read an axis, those that hold as far as it is concerned.
    pub fn holding_on_axis(
        &self,
        lists: &Shortlists,
        axis: usize,
        unfiltered: &[Unfiltered],
    ) -> Holding {
        let lists = lists.axes[axis].get_or_init(|| {
            let is_on_it =
                |own: &ConstraintMatcher| self.axis_of(own).as_ref() == Some(&self.axes[axis]);
            let mut lists = self.by_place();
            for clause in (0..self.clauses.len()).filter(|clause| self.reads(*clause, axis)) {
                let rule = self.rule_of(clause);
                lists[rule.place()].add_clause(clause, rule.constraints_of(clause), is_on_it);
            }
            lists
        });
        let (arrivals, mut holding) = (self.arrivals(unfiltered), Holding::new());
        for (list, seen) in lists.iter().zip(self.places(unfiltered)) {
            let Some(seen) = seen else { continue };
            holding.extend(list.of(seen).into_iter().filter(|clause| {
                self.rule_of(*clause).is_tried(&arrivals) && self.admits(*clause, Some(axis), seen)
            }));
        }
        holding
    }

    /// The positions of the rules that can go on holding with none of their clauses that read an axis.
    pub fn indifferent_to(&self, axis: usize, holding: &Holding) -> Vec<usize> {
        let is_indifferent = |own: &&[usize]| {
            self.rule_of(own[0]).holds_by(own.iter().filter(|clause| !self.reads(**clause, axis)))
        };
        self.by_rule(holding).filter(is_indifferent).map(|own| self.clauses[own[0]].rule).collect()
    }

    /// What is left of `holding` once an axis has a value. That value lets the request get as far as
    /// `arrivals`, and of the clauses that read the axis it leaves `met`.
    pub fn narrow(
        &self,
        (holding, indifferent): (&Holding, &[usize]),
        axis: usize,
        (arrivals, met): (&Arrivals, &Holding),
    ) -> Holding {
        let mut rules: Vec<_> = met.iter().map(|clause| self.clauses[*clause].rule).collect();
        rules.extend(indifferent);
        rules.sort();
        rules.dedup();
        let rules = rules.iter().map(|at| &self.rules[*at]).filter(|rule| rule.is_tried(arrivals));
        let clauses = rules.flat_map(|rule| {
            let (own, from) = (rule.clauses(), |end| holding.partition_point(|at| *at < end));
            &holding[from(own.start)..from(own.end)]
        });
        let holds =
            |clause: &usize| !self.reads(*clause, axis) || met.binary_search(clause).is_ok();
        self.reduce(&Vec::from_iter(clauses.copied().filter(holds)), axis + 1)
    }

    /// Takes out the rules that can no longer match or no longer decide, once the first `settled`
    /// axes have a value. States that differed only in those rules become equal.
    pub fn reduce(&self, holding: &Holding, settled: usize) -> Holding {
        let is_settled = |clause: &&usize| {
            self.clauses[**clause].axes.iter().flatten().all(|axis| *axis < settled)
        };
        let (mut kept, mut outranked_until) = (Holding::new(), 0);
        for own in self.by_rule(holding) {
            let rule = self.rule_of(own[0]);
            if own[0] >= outranked_until && rule.holds_by(own.iter()) {
                kept.extend(own);
                if rule.holds_by(own.iter().filter(is_settled)) {
                    outranked_until = rule.outranks_until;
                }
            }
        }
        kept
    }

    fn by_place(&self) -> Vec<Shortlist> {
        (0..=self.proxies.len()).map(|_| Shortlist::default()).collect()
    }

    fn by_rule<'h>(&self, holding: &'h Holding) -> impl Iterator<Item = &'h [usize]> {
        holding.chunk_by(|one, next| self.clauses[*one].rule == self.clauses[*next].rule)
    }

    fn rule_of(&self, clause: usize) -> &ProxyRule<'m> {
        &self.rules[self.clauses[clause].rule]
    }

    fn axis_of(&self, matcher: &ConstraintMatcher) -> Option<Axis> {
        Axis::of(&matcher.constraint.attribute, &self.proxies)
    }

    fn reads(&self, clause: usize, axis: usize) -> bool {
        self.clauses[clause].axes.contains(&Some(axis))
    }

    /// Whether a clause's constraints on one axis, or with `None` on the connection, admit a request.
    fn admits(&self, clause: usize, axis: Option<usize>, seen: &Attributes) -> bool {
        let constraints = self.rule_of(clause).constraints_of(clause).iter();
        let mut constraints = constraints.zip(&self.clauses[clause].axes);
        constraints.all(|(matcher, own)| *own != axis || matcher.admits(seen))
    }
}
