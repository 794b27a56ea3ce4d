//! The search through the axes, from one entrance.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use super::axes::{Key, Values};
use super::board::Board;
use super::callers::{self, Class};
use super::entrances::{Frame, server_names};
use super::request::Edit;
use super::side::Sight;
use super::tokens::{self, Bearer};
use super::{Bits, Entrance, Entry, Request, Sender, Side, Twin};
use crate::input::objects::{Attribute, ClientTls, ClientTlsMode};
use crate::model::source::quoted;
use crate::model::{Text, Verdict};
use crate::plan::defaults;

/// How many partial requests are carried from one axis to the next.
const MAX_STATES: usize = 4096;

/// Every request to one workload, or to it through one gateway.
pub(crate) struct Space<'s, 'm> {
    pub(super) sides: &'s [Side<'m>],
    pub(super) to: Twin,
    pub(super) gateway: Twin,
    pub(super) board: Board<'m>,
    pub(super) callers: Vec<Class>,
    pub(super) bearers: Vec<Bearer>,
    pub(super) server_names: Vec<Text>,
    /// By axis.
    edits: Vec<Vec<Edit>>,
    moves: RefCell<HashMap<(Frame, usize), Moves>>,
    doubts: RefCell<BTreeSet<String>>,
}

type Moves = Rc<[Move]>;

/// A class of the values of one axis.
struct Move {
    edit: usize,
    holding: Bits,
    /// By side, the verdict that the value brings about before any rule, if it does.
    verdicts: [Option<Verdict>; 2],
}

/// Which requests a search tells apart.
pub(crate) struct Goal<'a> {
    /// The rules that count.
    pub among: &'a Bits,
    /// A request is of no interest unless one of these is the first of its kind to match it.
    pub needs: Option<&'a Bits>,
}

/// One thing that can be varied in a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aspect {
    Caller,
    Token,
    ServerName,
    Axis(usize),
}

impl<'s, 'm> Space<'s, 'm> {
    /// `callers` are the workloads that call, and whether everyone else does too.
    pub fn new(
        sides: &'s [Side<'m>],
        [gateway, to]: [Twin; 2],
        callers: (&[Arc<Sender>], bool),
    ) -> Self {
        let mut board = Board::new(sides, [gateway, to]);
        let mut doubts = BTreeSet::new();
        let paths_differ = paths_differ(sides);
        if paths_differ {
            board.axis(Key::Path);
        }
        let target = sides.iter().find_map(|side| side.workload(to));
        let default_host = &target.map(defaults::host).unwrap_or_default();
        let mut values = Values { board: &board, default_host, paths_differ, doubts: &mut doubts };
        values.doubt_headers();
        let edits = (0..board.axes.len()).map(|axis| values.of(axis)).collect();
        let reads_sni = board.atoms.iter().any(|it| it.constraint.attribute == Attribute::Sni);
        let rules = sides.iter().flat_map(|side| &side.mesh.destination_rules);
        let mut settings = rules.flat_map(|it| it.ports.values().chain([&it.tls])).flatten();
        let is_named_by_host = |tls: &ClientTls| {
            tls.sni.is_none() && matches!(tls.mode, ClientTlsMode::Simple | ClientTlsMode::Mutual)
        };
        if reads_sni && settings.any(is_named_by_host) {
            doubts.insert("a DestinationRule may take the server name from the host".into());
        }
        Self {
            callers: callers::classes(sides, &board, callers, &mut doubts),
            bearers: tokens::bearers(&board, &mut doubts),
            server_names: server_names(&board, default_host, &mut doubts),
            moves: RefCell::default(),
            doubts: doubts.into(),
            sides,
            to,
            gateway,
            board,
            edits,
        }
    }

    /// Why the searches so far may have missed a class of requests.
    pub fn into_doubts(self) -> BTreeSet<String> {
        self.doubts.into_inner()
    }

    pub fn entries(&self) -> &[Entry<'m>] {
        &self.board.entries
    }

    /// Some of the rules, for a [`Goal`].
    pub fn rules(&self, keep: impl Fn(&Entry<'m>) -> bool) -> Bits {
        self.board.terms(keep)
    }

    /// The callers that fare as the entrance's own does.
    pub fn peers(&self, class: usize) -> &[Arc<Sender>] {
        &self.callers[class]
    }

    /// A request for each way in which the goal's rules can decide, the plainest first.
    pub fn explore(&self, entrance: &Entrance, goal: &Goal) -> Vec<Request> {
        let is_wanted = |bits: &Bits| goal.needs.is_none_or(|needs| needs.meets(bits));
        let mut start = entrance.holding.within(goal.among);
        self.board.reduce(&mut start, 0);
        if !is_wanted(&start) {
            return Vec::new();
        }
        let mut states = vec![((start, [None; 2]), entrance.request.clone())];
        for (axis, key) in self.board.axes.iter().enumerate() {
            if states.is_empty() || !entrance.frame.reads_http() && *key != Key::Address {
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
                    self.board.reduce(&mut holding, axis + 1);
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
    fn moves(&self, entrance: &Entrance, axis: usize) -> Moves {
        let find = || {
            let (mut moves, mut seen) = (Vec::new(), HashSet::new());
            for (index, edit) in self.edits[axis].iter().enumerate() {
                let edited = (index > 0).then(|| entrance.request.with(edit));
                let sights = self.see(edited.as_ref().unwrap_or(&entrance.request));
                if let Edit::Path(Some(path)) = edit {
                    self.check_arrival(path, &sights, &entrance.frame);
                }
                let verdicts = [0, 1].map(|side| {
                    let verdict = sights.get(side)?.verdict;
                    verdict.filter(|_| verdict != entrance.frame.verdicts[side])
                });
                let holding = self.board.holding(Some(axis), &sights);
                if seen.insert((holding.clone(), verdicts)) {
                    moves.push(Move { edit: index, holding, verdicts });
                }
            }
            moves.into()
        };
        self.moves.borrow_mut().entry((entrance.frame.clone(), axis)).or_insert_with(find).clone()
    }

    /// A path that is rewritten or rejected stands for no class, although another path might.
    fn check_arrival(&self, path: &str, sights: &[Sight], frame: &Frame) {
        let views = self.board.views(sights);
        let is_rewritten = views.iter().flatten().filter_map(|it| it.path()).any(|it| it != path);
        let is_rejected = sights.iter().map(|it| it.verdict).ne(frame.verdicts.iter().copied());
        if (is_rewritten || is_rejected) && !paths_differ(self.sides) {
            let doubt = format!("the path {} does not survive normalization", quoted(path));
            self.doubts.borrow_mut().insert(doubt);
        }
    }

    pub fn aspects(&self) -> impl Iterator<Item = Aspect> {
        let axes = (0..self.edits.len()).map(Aspect::Axis);
        [Aspect::Caller, Aspect::Token, Aspect::ServerName].into_iter().chain(axes)
    }

    /// The request with each value of one aspect in turn. On an axis, the default comes first.
    pub fn variations(&self, request: &Request, aspect: Aspect) -> Vec<Request> {
        let is_http = request.protocol.is_http();
        match aspect {
            Aspect::Caller => {
                let from = |class: &Class| Request { from: class[0].clone(), ..request.clone() };
                self.callers.iter().map(from).collect()
            }
            Aspect::Token if is_http => self.bearers.iter().map(|it| request.bearing(it)).collect(),
            Aspect::ServerName => {
                let named = |sni: &Text| Request { sni: Some(sni.clone()), ..request.clone() };
                self.server_names.iter().map(named).collect()
            }
            Aspect::Axis(axis) if is_http || self.board.axes[axis] == Key::Address => {
                self.edits[axis].iter().map(|edit| request.with(edit)).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn paths_differ(sides: &[Side]) -> bool {
    sides.iter().any(|side| side.mesh.config.normalization != sides[0].mesh.config.normalization)
}
