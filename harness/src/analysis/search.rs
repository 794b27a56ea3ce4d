//! The one witness finder: from a [`Query`] to a request of each class.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use super::axes::{Axis, Values};
use super::callers::{self, CallerClass};
use super::connections::ConnectionKey;
use super::gaps::at_gateway;
use super::holding::{Holding, Shortlists};
use super::hosts::{self, Hosts};
use super::mesh_version::{Routing, Unfiltered};
use super::request::AxisValue;
use super::routes::{Turn, TurnKey, turn_of};
use super::rule_table::RuleTable;
use super::tokens::{self, TokenClass};
use super::value_classes::{Effect, ValueClasses};
use super::{
    BitSet, CallerPair, ConnectionClass, DestinationPort, Fixed, Gap, MeshVersion, ProxyRule,
    Query, Request, WorkloadPair,
};
use crate::model::Text;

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
    pub(super) values: Vec<Vec<AxisValue>>,
    pub(super) value_classes: RefCell<HashMap<(ConnectionKey, usize), Rc<ValueClasses>>>,
    pub(super) shortlists: Shortlists,
    pub(super) known_turns: RefCell<HashMap<TurnKey, Rc<[Turn]>>>,
    gaps: RefCell<BTreeSet<Gap>>,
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
    for (version, gateway) in versions.iter().zip(query.via) {
        gaps.extend(
            gateway
                .into_iter()
                .flat_map(|id| at_gateway::of_routes(version.mesh, &version.mesh[id])),
        );
    }
    RequestSpace {
        known_turns: RefCell::default(),
        callers: callers::classes(versions, &table, &query, &mut gaps),
        tokens: tokens::classes(&table, &mut gaps),
        hosts: Hosts::new(versions, &table, &query, &mut gaps),
        server_names: hosts::server_names(versions, &table, &query, &mut gaps),
        value_classes: RefCell::default(),
        shortlists: Shortlists::new(&table),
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
        self.table.clauses_of(keep)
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
        let is_wanted = |holding: &Holding| {
            choice.needs.is_none_or(|needs| holding.iter().any(|clause| needs.has(*clause)))
        };
        let start = connection.holding.iter().copied().filter(|clause| choice.among.has(*clause));
        let start = self.table.reduce(&start.collect(), 0);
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
                let indifferent = self.table.indifferent_to(index, holding);
                for (class, met) in classes.on(holding) {
                    let Effect { arrivals, routes: of_value, verdicts: before } = &*class.effect;
                    let state = (
                        self.table.narrow((holding, &indifferent), index, (arrivals, &met)),
                        [0, 1].map(|side| verdicts[side].or(before[side])),
                        routes.within(of_value),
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

pub(super) fn paths_differ(versions: &[MeshVersion]) -> bool {
    let first = versions[0].mesh.config.normalization;
    versions.iter().any(|version| version.mesh.config.normalization != first)
}
