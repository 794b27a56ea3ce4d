//! The one witness finder: from a [`Query`] to a request of each class.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use super::axes::{Axis, Values};
use super::callers::{self, CallerClass};
use super::connections::ConnectionKey;
use super::hosts::{self, Hosts};
use super::mesh_version::{Routing, Unfiltered};
use super::request::AxisValue;
use super::routes::{Turn, TurnKey, turn_of};
use super::rule_table::RuleTable;
use super::tokens::{self, TokenClass};
use super::{
    BitSet, CallerPair, ConnectionClass, DestinationPort, Fixed, Gap, MeshVersion, ProxyRule,
    Query, Request, WorkloadPair,
};
use crate::model::{Text, Verdict};

/// How many partial requests are carried from one axis to the next.
pub(super) const MAX_STATES: usize = 4096;

/// The requests of one [`Query`]. Its classes are worked out as they are asked for.
pub(crate) struct RequestSpace<'s, 'm> {
    pub(super) versions: &'s [MeshVersion<'m>],
    pub(super) to: WorkloadPair,
    pub(super) gateway: WorkloadPair,
    pub(super) fixed: Fixed,
    pub(super) table: RuleTable<'s>,
    pub(super) callers: Vec<CallerClass>,
    pub(super) tokens: Vec<TokenClass>,
    pub(super) hosts: Hosts,
    pub(super) server_names: Vec<Text>,
    /// By axis.
    values: Vec<Vec<AxisValue>>,
    value_classes: RefCell<HashMap<(ConnectionKey, usize), ValueClasses>>,
    pub(super) known_turns: RefCell<HashMap<TurnKey, Rc<[Turn]>>>,
    gaps: RefCell<BTreeSet<Gap>>,
}

type ValueClasses = Rc<[ValueClass]>;

/// A class of the values of one axis.
pub(super) struct ValueClass {
    /// The index of the axis's value that stands for the class.
    pub value: usize,
    holding: BitSet,
    /// The clauses of the routes that hold.
    pub routes: BitSet,
    /// By version, the verdict that the value brings about before any rule, if it does.
    verdicts: [Option<Verdict>; 2],
}

/// Which of a space's rules tell requests apart.
pub(super) struct RuleChoice<'a> {
    /// The rules that count.
    pub among: &'a BitSet,
    /// A request is of no interest unless one of these is the first of its kind to match it.
    pub needs: Option<&'a BitSet>,
}

/// One thing that can be varied in a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dimension {
    Caller,
    Token,
    ServerName,
    Host,
    Axis(usize),
}

impl Dimension {
    /// Whether its first variation is the default value.
    pub fn starts_at_default(self) -> bool {
        matches!(self, Self::Host | Self::Axis(_))
    }
}

/// The requests of `query`, in one version of a mesh or in two.
pub(crate) fn search<'s, 'm>(
    versions: &'s [MeshVersion<'m>],
    query: Query<'s>,
) -> RequestSpace<'s, 'm> {
    let (mut table, mut gaps) = (RuleTable::new(versions, &query), BTreeSet::new());
    let paths_differ = paths_differ(versions);
    if paths_differ {
        table.axis(Axis::Path);
    }
    let ranges = super::network_policy::ranges(versions, &table.proxies);
    if !ranges.is_empty() {
        table.axis(Axis::Address);
    }
    let mut values = Values {
        table: &table,
        ranges,
        fixed: &query.fixed,
        paths_differ,
        gaps: &mut gaps,
        of_routes: Vec::new(),
    };
    values.check_headers();
    let values = (0..table.axes.len()).map(|axis| values.of(axis)).collect();
    gaps.extend(table.routes.has_parallel_branches.then_some(Gap::ParallelBranches));
    RequestSpace {
        known_turns: RefCell::default(),
        callers: callers::classes(versions, &table, &query, &mut gaps),
        tokens: tokens::classes(&table, &mut gaps),
        hosts: Hosts::new(versions, &table, &query, &mut gaps),
        server_names: hosts::server_names(versions, &table, &query, &mut gaps),
        value_classes: RefCell::default(),
        gaps: gaps.into(),
        versions,
        to: query.to,
        gateway: query.via,
        fixed: query.fixed,
        table,
        values,
    }
}

impl<'s> RequestSpace<'s, '_> {
    /// A request of each class at one port, the plainest first.
    pub fn witnesses(&self, port: DestinationPort) -> impl Iterator<Item = Request> {
        let (among, sent) = (self.rules(|_| true), self.rules(ProxyRule::is_sent));
        let has_sent = self.has_sent();
        self.connections(port).into_iter().flat_map(move |connection| {
            let choice = RuleChoice { among: &among, needs: has_sent.then_some(&sent) };
            self.witnesses_on(&connection, &choice)
        })
    }

    /// Why the searches so far may have missed a class of requests.
    pub(super) fn into_gaps(self) -> BTreeSet<Gap> {
        self.gaps.into_inner()
    }

    /// Some of the rules, for a [`RuleChoice`].
    pub(super) fn rules(&self, keep: impl Fn(&ProxyRule<'s>) -> bool) -> BitSet {
        self.table.clauses(keep)
    }

    fn has_sent(&self) -> bool {
        self.table.rules.first().is_some_and(ProxyRule::is_sent)
    }

    /// The request's way and verdict in each version, if no authorization rule stops it.
    pub(super) fn unfiltered(&self, request: &Request, turn: Option<Turn>) -> Vec<Unfiltered> {
        let routes = &self.table.routes;
        let routing =
            (!routes.is_empty()).then_some(Routing { at_gateway: routes.at_gateway, turn });
        let in_version =
            |version: &MeshVersion| version.unfiltered(request, self.has_sent(), routing);
        self.versions.iter().map(in_version).collect()
    }

    pub(super) fn add_gap(&self, gap: Gap) {
        self.gaps.borrow_mut().insert(gap);
    }

    /// Whether it is known what the routes do with a request. Notes a gap if not.
    pub(super) fn is_modelled(&self, unfiltered: &[Unfiltered]) -> bool {
        if unfiltered.iter().any(|version| version.has_rivals) {
            self.add_gap(Gap::UndatedRoutes);
        }
        let is_in_doubt = unfiltered.iter().any(|version| version.is_in_doubt);
        if is_in_doubt {
            self.add_gap(Gap::UnmodelledRoute);
        }
        !is_in_doubt
    }

    /// A request for each way in which the chosen rules can decide, the plainest first.
    pub(super) fn witnesses_on(
        &self,
        connection: &ConnectionClass,
        choice: &RuleChoice,
    ) -> Vec<Request> {
        let is_wanted = |holding: &BitSet| choice.needs.is_none_or(|needs| needs.meets(holding));
        let mut start = connection.holding.within(choice.among);
        self.table.reduce(&mut start, 0);
        if !is_wanted(&start) {
            return Vec::new();
        }
        let mut states =
            vec![((start, [None; 2], connection.routes.clone()), connection.request.clone())];
        let turn = connection.key.turn;
        for (index, axis) in self.table.axes.iter().enumerate() {
            if states.is_empty() || !connection.key.reads_http() && *axis != Axis::Address {
                continue;
            }
            let classes = self.value_classes(&connection.request, &connection.key, index);
            let (mut seen, mut next) = (HashSet::new(), Vec::new());
            for ((holding, verdicts, routes), request) in &states {
                for class in classes.iter() {
                    let mut holding = holding.within(&class.holding);
                    if !is_wanted(&holding) {
                        continue;
                    }
                    self.table.reduce(&mut holding, index + 1);
                    let state = (
                        holding,
                        [0, 1].map(|side| verdicts[side].or(class.verdicts[side])),
                        routes.within(&class.routes),
                    );
                    if is_wanted(&state.0) && seen.insert(state.clone()) {
                        next.push((state, self.with_value(request, index, class.value)));
                    }
                }
                if next.len() > MAX_STATES {
                    self.add_gap(Gap::TooManyCombinations);
                    break;
                }
            }
            states = next;
        }
        let takes_the_turn = |request: &Request| {
            turn.is_none_or(|turn| {
                let unfiltered = self.unfiltered(request, None);
                turn_of(&unfiltered) == turn && self.is_modelled(&unfiltered)
            })
        };
        states.into_iter().map(|(_, request)| request).filter(takes_the_turn).collect()
    }

    /// The first value is the default. That is already in place, as is what the token put there.
    pub(super) fn with_value(&self, request: &Request, axis: usize, value: usize) -> Request {
        if value == 0 { request.clone() } else { request.with(&self.values[axis][value]) }
    }

    /// Tries each value of the axis once for all the connections with one key.
    pub(super) fn value_classes(
        &self,
        request: &Request,
        key: &ConnectionKey,
        axis: usize,
    ) -> ValueClasses {
        let find = || {
            let (mut classes, mut seen) = (Vec::new(), HashSet::new());
            let values = self.values[axis].iter().enumerate();
            for (index, value) in
                values.filter(|(_, value)| self.table.routes.may_allow(key.turn, value))
            {
                let unfiltered = self.unfiltered(&self.with_value(request, axis, index), key.turn);
                if let AxisValue::Path(Some(path)) = value {
                    self.check_arrival(path, &unfiltered, key);
                }
                let verdicts = [0, 1].map(|side| {
                    let verdict = unfiltered.get(side)?.verdict;
                    verdict.filter(|_| verdict != key.verdicts[side])
                });
                let holding = self.table.holding(Some(axis), &unfiltered);
                let routes = self.table.routes.holding(Some(axis), &unfiltered);
                if self.table.routes.allows(key.turn, &routes)
                    && seen.insert((holding.clone(), routes.clone(), verdicts))
                {
                    classes.push(ValueClass { value: index, holding, routes, verdicts });
                }
            }
            classes.into()
        };
        let mut known = self.value_classes.borrow_mut();
        known.entry((key.clone(), axis)).or_insert_with(find).clone()
    }

    /// A path that is normalized or rejected stands for no class, although another path might.
    fn check_arrival(&self, path: &Text, unfiltered: &[Unfiltered], key: &ConnectionKey) {
        let mut attributes = self.table.attributes(unfiltered);
        let mut verdicts = unfiltered.iter().map(|version| version.verdict).zip(&key.verdicts);
        let is_rejected = verdicts.any(|(verdict, usual)| {
            verdict != *usual && (!key.is_routed() || verdict == Some(Verdict::BadRequest))
        });
        if key.is_routed() {
            attributes =
                unfiltered.iter().map(|version| Some(&version.route.as_ref()?.seen)).collect();
        }
        let mut arrived = attributes.iter().flatten().filter_map(|attributes| attributes.path());
        if (is_rejected || arrived.any(|arrived| arrived != &**path))
            && !paths_differ(self.versions)
        {
            self.add_gap(Gap::PathIsNormalized(path.clone()));
        }
    }

    pub(super) fn dimensions(&self) -> impl Iterator<Item = Dimension> {
        use Dimension::{Caller, Host, ServerName, Token};
        let axes = (0..self.values.len()).map(Dimension::Axis);
        [Caller, Token, ServerName, Host].into_iter().chain(axes)
    }

    /// The request with each value of one dimension in turn.
    pub(super) fn variations(&self, request: &Request, dimension: Dimension) -> Vec<Request> {
        let is_http = request.protocol.is_http();
        match dimension {
            Dimension::Caller => {
                let from =
                    |caller: &Arc<CallerPair>| Request { from: caller.clone(), ..request.clone() };
                self.callers.iter().map(|class| from(&class[0])).collect()
            }
            Dimension::Token if is_http => {
                self.tokens.iter().map(|class| request.with_token(class)).collect()
            }
            Dimension::ServerName => {
                let named = |sni: &Text| Request { sni: Some(sni.clone()), ..request.clone() };
                self.server_names.iter().map(named).collect()
            }
            Dimension::Host if is_http => {
                let to = |host: &Option<Text>| Request { host: host.clone(), ..request.clone() };
                self.hosts.examples.iter().map(to).collect()
            }
            Dimension::Axis(axis) if is_http || self.table.axes[axis] == Axis::Address => {
                self.values[axis].iter().map(|value| request.with(value)).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn paths_differ(versions: &[MeshVersion]) -> bool {
    let first = versions[0].mesh.config.normalization;
    versions.iter().any(|version| version.mesh.config.normalization != first)
}
