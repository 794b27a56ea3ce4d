//! Which rules the requests on one connection can take.

use std::collections::HashSet;
use std::rc::Rc;

use super::{RouteMatch, RouteTable};
use crate::analysis::axes::Axis;
use crate::analysis::connections::ConnectionKey;
use crate::analysis::mesh_version::Unfiltered;
use crate::analysis::request::AxisValue;
use crate::analysis::search::MAX_STATES;
use crate::analysis::{BitSet, Gap, Request, RequestSpace};
use crate::mesh::{BoundHttp, MatchId};
use crate::model::Text;
use crate::plan::defaults;

/// By version, the match that a request takes, if it takes one.
pub(in crate::analysis) type Turn = [Option<MatchId>; 2];

/// All that decides which turns there are.
#[derive(PartialEq, Eq, Hash)]
pub(in crate::analysis) struct TurnKey(ConnectionKey, BitSet, Option<Text>, Vec<Vec<BoundHttp>>);

impl<'m> RouteTable<'m> {
    fn taken(&self, turn: Turn) -> impl Iterator<Item = &RouteMatch<'m>> {
        (0..2).filter_map(move |side| self.find(side, turn[side]?))
    }

    /// Whether the search is about the turn's requests to that port.
    pub fn is_wanted(&self, turn: Turn, port: u16) -> bool {
        let leads_there = |taken: &RouteMatch| self.is_of_target || taken.ports.contains(&port);
        self.wants_all || self.taken(turn).any(|taken| taken.is_wanted && leads_there(taken))
    }

    /// Whether a gateway sends the turn's requests on to some workload.
    pub fn sends_on(&self, turn: Turn) -> bool {
        self.taken(turn).any(|taken| !taken.ports.is_empty())
    }

    /// Whether the matches of the turn are among the clauses that hold.
    pub fn allows(&self, turn: Option<Turn>, holding: &BitSet) -> bool {
        let mut taken = turn.into_iter().flat_map(|turn| self.taken(turn));
        taken.all(|taken| holding.has(taken.clauses.start))
    }

    /// False if the value is a path that plainly does not take the turn.
    pub fn may_allow(&self, turn: Option<Turn>, value: &AxisValue) -> bool {
        let (Some(turn), AxisValue::Path(path)) = (turn, value) else { return true };
        let clauses = self.taken(turn).map(|taken| &self.clauses[taken.clauses.start]);
        let mut conditions = clauses.flat_map(|clause| &clause.conditions);
        conditions
            .all(|(condition, _)| condition.admits_path(path.as_deref().unwrap_or(defaults::PATH)))
    }

    /// Takes out the preflights of every match but the turn's.
    pub fn keep_preflights_of(&self, turn: Turn, holding: &mut BitSet) {
        for one in self.matches.iter().filter(|one| turn[one.side] != Some(one.id)) {
            holding.remove(one.clauses.start + 1..one.clauses.end);
        }
    }

    fn wanted_clauses(&self) -> BitSet {
        let mut wanted = BitSet::empty(self.clauses.len());
        let starts = self.matches.iter().filter(|one| one.is_wanted).map(|one| one.clauses.start);
        starts.for_each(|start| wanted.add(start..start + 1));
        wanted
    }
}

/// The turn of a request that is left to choose its own.
pub(in crate::analysis) fn turn_of(unfiltered: &[Unfiltered]) -> Turn {
    [0, 1].map(|side| unfiltered.get(side)?.route.as_ref()?.taken)
}

impl RequestSpace<'_, '_> {
    /// The turns of the requests that differ from this one only on the axes.
    pub(in crate::analysis) fn turns(
        &self,
        request: &Request,
        key: &ConnectionKey,
        unfiltered: &[Unfiltered],
    ) -> Rc<[Turn]> {
        let mut start = self.table.routes.holding(None, unfiltered);
        self.table.routes.keep_preflights_of([None; 2], &mut start);
        let sets = |version: &Unfiltered| {
            version.route.iter().flat_map(|route| route.sets.clone()).collect()
        };
        let known = TurnKey(
            key.clone(),
            start.clone(),
            request.host.clone(),
            unfiltered.iter().map(sets).collect(),
        );
        let mut all = self.known_turns.borrow_mut();
        all.entry(known).or_insert_with(|| self.find_turns(request, key, start)).clone()
    }

    fn find_turns(&self, request: &Request, key: &ConnectionKey, start: BitSet) -> Rc<[Turn]> {
        let routes = &self.table.routes;
        let wanted = routes.wanted_clauses();
        let is_wanted = |holding: &BitSet| routes.wants_all || wanted.meets(holding);
        let is_read = |axis: &usize| routes.conditions_on(Some(*axis)).next().is_some();
        let mut axes: Vec<_> = (0..self.table.axes.len()).filter(is_read).collect();
        // The path rules out the most.
        axes.sort_by_key(|axis| self.table.axes[*axis] != Axis::Path);

        let mut states = Vec::from_iter(is_wanted(&start).then(|| (start, request.clone())));
        for axis in axes {
            if states.is_empty() {
                break;
            }
            let classes = self.value_classes(request, key, axis);
            let (mut seen, mut next) = (HashSet::new(), Vec::new());
            for (holding, request) in &states {
                for class in &classes.classes {
                    let holding = holding.within(&class.effect.routes);
                    if is_wanted(&holding) && seen.insert(holding.clone()) {
                        next.push((holding, self.with_value(request, axis, class.value)));
                    }
                }
                if next.len() > MAX_STATES {
                    self.add_gap(Gap::TooManyCombinations);
                    break;
                }
            }
            states = next;
        }
        let mut seen = HashSet::new();
        let turns = states.iter().map(|(_, request)| turn_of(&self.unfiltered(request, None)));
        turns.filter(|turn| seen.insert(*turn)).collect()
    }
}
