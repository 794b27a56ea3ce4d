//! The search through the axes, from one entrance.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use super::axes::{Axis, Values};
use super::callers::{self, Class};
use super::connections::{ConnectionKey, server_names};
use super::mesh_version::Unfiltered;
use super::request::AxisValue;
use super::rule_table::RuleTable;
use super::tokens::{self, TokenClass};
use super::{BitSet, CallerPair, ConnectionClass, MeshVersion, ProxyRule, Request, WorkloadPair};
use crate::input::objects::{Attribute, ClientTls, ClientTlsMode};
use crate::model::source::quoted;
use crate::model::{Text, Verdict};

/// How many partial requests are carried from one axis to the next.
const MAX_STATES: usize = 4096;

/// Every request to one workload, or to it through one gateway.
pub(crate) struct RequestSpace<'s, 'm> {
    pub(super) sides: &'s [MeshVersion<'m>],
    pub(super) to: WorkloadPair,
    pub(super) gateway: WorkloadPair,
    pub(super) table: RuleTable<'m>,
    pub(super) callers: Vec<Class>,
    pub(super) bearers: Vec<TokenClass>,
    pub(super) server_names: Vec<Text>,
    /// By axis.
    edits: Vec<Vec<AxisValue>>,
    moves: RefCell<HashMap<(ConnectionKey, usize), ValueClasses>>,
    doubts: RefCell<BTreeSet<String>>,
}

type ValueClasses = Rc<[ValueClass]>;

/// A class of the values of one axis.
struct ValueClass {
    edit: usize,
    holding: BitSet,
    /// By side, the verdict that the value brings about before any rule, if it does.
    verdicts: [Option<Verdict>; 2],
}

/// Which requests a search tells apart.
pub(crate) struct Query<'a> {
    /// The rules that count.
    pub among: &'a BitSet,
    /// A request is of no interest unless one of these is the first of its kind to match it.
    pub needs: Option<&'a BitSet>,
}

/// One thing that can be varied in a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dimension {
    Caller,
    Token,
    ServerName,
    Axis(usize),
}

impl<'s, 'm> RequestSpace<'s, 'm> {
    /// `callers` are the workloads that call, and whether everyone else does too.
    pub fn new(
        sides: &'s [MeshVersion<'m>],
        [gateway, to]: [WorkloadPair; 2],
        callers: (&[Arc<CallerPair>], bool),
    ) -> Self {
        let mut table = RuleTable::new(sides, [gateway, to]);
        let mut doubts = BTreeSet::new();
        let paths_differ = paths_differ(sides);
        if paths_differ {
            table.axis(Axis::Path);
        }
        let target = sides.iter().find_map(|side| side.workload(to));
        let default_host = &target.map(|target| target.own_host().to_string()).unwrap_or_default();
        let mut values = Values { table: &table, default_host, paths_differ, doubts: &mut doubts };
        values.doubt_headers();
        let edits = (0..table.axes.len()).map(|axis| values.of(axis)).collect();
        let reads_sni = table.atoms.iter().any(|it| it.constraint.attribute == Attribute::Sni);
        let rules = sides.iter().flat_map(|side| &side.mesh.destination_rules);
        let mut settings = rules.flat_map(|it| it.ports.values().chain([&it.tls])).flatten();
        let is_named_by_host = |tls: &ClientTls| {
            tls.sni.is_none() && matches!(tls.mode, ClientTlsMode::Simple | ClientTlsMode::Mutual)
        };
        if reads_sni && settings.any(is_named_by_host) {
            doubts.insert("a DestinationRule may take the server name from the host".into());
        }
        Self {
            callers: callers::classes(sides, &table, callers, &mut doubts),
            bearers: tokens::bearers(&table, &mut doubts),
            server_names: server_names(&table, default_host, &mut doubts),
            moves: RefCell::default(),
            doubts: doubts.into(),
            sides,
            to,
            gateway,
            table,
            edits,
        }
    }

    /// Why the searches so far may have missed a class of requests.
    pub fn into_doubts(self) -> BTreeSet<String> {
        self.doubts.into_inner()
    }

    pub fn entries(&self) -> &[ProxyRule<'m>] {
        &self.table.entries
    }

    /// Some of the rules, for a [`Goal`].
    pub fn rules(&self, keep: impl Fn(&ProxyRule<'m>) -> bool) -> BitSet {
        self.table.terms(keep)
    }

    /// The callers that fare as the entrance's own does.
    pub fn peers(&self, class: usize) -> &[Arc<CallerPair>] {
        &self.callers[class]
    }

    /// A request for each way in which the goal's rules can decide, the plainest first.
    pub fn explore(&self, entrance: &ConnectionClass, goal: &Query) -> Vec<Request> {
        let is_wanted = |bits: &BitSet| goal.needs.is_none_or(|needs| needs.meets(bits));
        let mut start = entrance.holding.within(goal.among);
        self.table.reduce(&mut start, 0);
        if !is_wanted(&start) {
            return Vec::new();
        }
        let mut states = vec![((start, [None; 2]), entrance.request.clone())];
        for (axis, key) in self.table.axes.iter().enumerate() {
            if states.is_empty() || !entrance.frame.reads_http() && *key != Axis::Address {
                continue;
            }
            let (moves, mut seen, mut next) =
                (self.moves(entrance, axis), HashSet::new(), Vec::new());
            for ((holding, verdicts), request) in &states {
                for step in moves.iter() {
                    let mut holding = holding.within(&step.holding);
                    if !is_wanted(&holding) {
                        continue;
                    }
                    self.table.reduce(&mut holding, axis + 1);
                    let state =
                        (holding, [0, 1].map(|side| verdicts[side].or(step.verdicts[side])));
                    if is_wanted(&state.0) && seen.insert(state.clone()) {
                        // The default is already in place, and so is what the token put there.
                        let edit = (step.edit > 0).then(|| &self.edits[axis][step.edit]);
                        next.push((
                            state,
                            edit.map_or_else(|| request.clone(), |it| request.with(it)),
                        ));
                    }
                }
                if next.len() > MAX_STATES {
                    self.doubts.borrow_mut().insert("the rules combine in too many ways".into());
                    break;
                }
            }
            states = next;
        }
        states.into_iter().map(|(_, request)| request).collect()
    }

    /// Tries each value of the axis once for all the entrances of a frame.
    fn moves(&self, entrance: &ConnectionClass, axis: usize) -> ValueClasses {
        let find = || {
            let (mut moves, mut seen) = (Vec::new(), HashSet::new());
            for (index, edit) in self.edits[axis].iter().enumerate() {
                let edited = (index > 0).then(|| entrance.request.with(edit));
                let sights = self.see(edited.as_ref().unwrap_or(&entrance.request));
                if let AxisValue::Path(Some(path)) = edit {
                    self.check_arrival(path, &sights, &entrance.frame);
                }
                let verdicts = [0, 1].map(|side| {
                    let verdict = sights.get(side)?.verdict;
                    verdict.filter(|_| verdict != entrance.frame.verdicts[side])
                });
                let holding = self.table.holding(Some(axis), &sights);
                if seen.insert((holding.clone(), verdicts)) {
                    moves.push(ValueClass { edit: index, holding, verdicts });
                }
            }
            moves.into()
        };
        self.moves.borrow_mut().entry((entrance.frame.clone(), axis)).or_insert_with(find).clone()
    }

    /// A path that is rewritten or rejected stands for no class, although another path might.
    fn check_arrival(&self, path: &str, sights: &[Unfiltered], frame: &ConnectionKey) {
        let attribute_sets = self.table.attribute_sets(sights);
        let is_rewritten =
            attribute_sets.iter().flatten().filter_map(|it| it.path()).any(|it| it != path);
        let is_rejected = sights.iter().map(|it| it.verdict).ne(frame.verdicts.iter().copied());
        if (is_rewritten || is_rejected) && !paths_differ(self.sides) {
            let doubt = format!("the path {} does not survive normalization", quoted(path));
            self.doubts.borrow_mut().insert(doubt);
        }
    }

    pub fn aspects(&self) -> impl Iterator<Item = Dimension> {
        let axes = (0..self.edits.len()).map(Dimension::Axis);
        [Dimension::Caller, Dimension::Token, Dimension::ServerName].into_iter().chain(axes)
    }

    /// The request with each value of one aspect in turn. On an axis, the default comes first.
    pub fn variations(&self, request: &Request, aspect: Dimension) -> Vec<Request> {
        let is_http = request.protocol.is_http();
        match aspect {
            Dimension::Caller => {
                let from = |class: &Class| Request { from: class[0].clone(), ..request.clone() };
                self.callers.iter().map(from).collect()
            }
            Dimension::Token if is_http => {
                self.bearers.iter().map(|it| request.bearing(it)).collect()
            }
            Dimension::ServerName => {
                let named = |sni: &Text| Request { sni: Some(sni.clone()), ..request.clone() };
                self.server_names.iter().map(named).collect()
            }
            Dimension::Axis(axis) if is_http || self.table.axes[axis] == Axis::Address => {
                self.edits[axis].iter().map(|edit| request.with(edit)).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn paths_differ(sides: &[MeshVersion]) -> bool {
    sides.iter().any(|side| side.mesh.config.normalization != sides[0].mesh.config.normalization)
}
