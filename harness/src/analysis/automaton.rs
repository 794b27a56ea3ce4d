//! Many globs run side by side, at a cost for each character that does not grow with their number.
//!
//! The globs are one graph, in which equal starts and equal rests are each there once. A state is the
//! set of nodes that a text has led to. States are made as they are met.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::glob::{Chars, Glob, Piece};

/// Which tests a string passes, by their positions.
pub(super) type Signature = Rc<[usize]>;

/// The position of a state.
pub(super) type StateId = usize;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Node {
    /// What leads back to it.
    repeats: Option<Chars>,
    /// The tests of the globs that end here, with `None` for a glob of the shape.
    ends: Vec<Option<usize>>,
    next: Vec<(Piece, u32)>,
}

struct State {
    /// Ascending.
    nodes: Rc<[u32]>,
    /// What [`Automaton::read`] has found out.
    moves: Vec<(char, StateId)>,
    signature: Option<Signature>,
}

pub(super) struct Automaton {
    nodes: Vec<Node>,
    /// The shape's nodes come first, and end here.
    shape_end: u32,
    states: Vec<State>,
    ids: HashMap<Rc<[u32]>, StateId>,
}

impl Automaton {
    pub const START: StateId = 0;

    /// `tested` has each glob with the position of its test, ascending.
    pub fn new<'g>(shape: &'g [Glob], tested: impl Iterator<Item = (&'g Glob, usize)>) -> Self {
        let mut nodes = Vec::new();
        let of_shape = merge(trie(shape.iter().map(|glob| (glob, None))), &mut nodes);
        let shape_end = nodes.len() as u32;
        let of_tests = merge(trie(tested.map(|(glob, test)| (glob, Some(test)))), &mut nodes);
        let mut automaton = Self { nodes, shape_end, states: Vec::new(), ids: HashMap::new() };
        automaton.state(vec![of_shape, of_tests]);
        automaton
    }

    /// The signature of a whole text, or `None` if it is not of the shape.
    pub fn read(&mut self, text: &str) -> Option<Signature> {
        let end = text.chars().fold(Self::START, |from, c| {
            let known = self.states[from].moves.iter().find(|(own, _)| *own == c).copied();
            known.map(|(_, to)| to).unwrap_or_else(|| {
                let to = self.step(from, c);
                self.states[from].moves.push((c, to));
                to
            })
        });
        if self.states[end].signature.is_none() {
            self.states[end].signature = self.signature(end);
        }
        self.states[end].signature.clone()
    }

    pub fn step(&mut self, from: StateId, c: char) -> StateId {
        let mut reached = Vec::new();
        for &at in self.states[from].nodes.iter() {
            let Node { repeats, next, .. } = &self.nodes[at as usize];
            reached.extend(repeats.filter(|chars| chars.admits(c)).map(|_| at));
            let taking = next.iter().filter(|(piece, _)| !is_run(*piece) && piece.takes(c));
            reached.extend(taking.map(|(_, to)| to));
        }
        self.state(reached)
    }

    /// `None` where no string of the shape ends.
    pub fn signature(&self, state: StateId) -> Option<Signature> {
        let ends = self.nodes_of(state).flat_map(|node| &node.ends);
        ends.clone().find(|end| end.is_none())?;
        Some(BTreeSet::from_iter(ends.flatten().copied()).into_iter().collect())
    }

    /// Whether a string of the shape can start with what led here.
    pub fn may_fit(&self, state: StateId) -> bool {
        self.states[state].nodes.first().is_some_and(|at| *at < self.shape_end)
    }

    /// The characters with which some glob goes on.
    pub fn spelt(&self, state: StateId) -> BTreeSet<char> {
        let pieces = self.nodes_of(state).flat_map(|node| &node.next);
        let spelt = pieces.flat_map(|(piece, _)| match *piece {
            Piece::Char(c) => [Some(c), None],
            Piece::Letter(c) => [Some(c.to_ascii_lowercase()), Some(c.to_ascii_uppercase())],
            _ => [None; 2],
        });
        spelt.flatten().collect()
    }

    fn nodes_of(&self, state: StateId) -> impl Iterator<Item = &Node> + Clone {
        self.states[state].nodes.iter().map(|at| &self.nodes[*at as usize])
    }

    /// A run may be empty, so whoever stands before one also stands in it.
    fn state(&mut self, mut nodes: Vec<u32>) -> StateId {
        let mut closed = 0;
        while let Some(&at) = nodes.get(closed) {
            let runs = self.nodes[at as usize].next.iter().filter(|(piece, _)| is_run(*piece));
            nodes.extend(runs.map(|(_, to)| to));
            closed += 1;
        }
        nodes.sort_unstable();
        nodes.dedup();
        self.ids.get(&nodes[..]).copied().unwrap_or_else(|| {
            let nodes = Rc::<[u32]>::from(nodes);
            self.ids.insert(nodes.clone(), self.states.len());
            self.states.push(State { nodes, moves: Vec::new(), signature: None });
            self.states.len() - 1
        })
    }
}

fn is_run(piece: Piece) -> bool {
    matches!(piece, Piece::Many(_))
}

/// The root comes first, and each node before those that it leads to.
fn trie<'g>(globs: impl Iterator<Item = (&'g Glob, Option<usize>)>) -> Vec<Node> {
    let mut nodes = vec![Node::default()];
    for (glob, end) in globs {
        let last = glob.pieces().iter().fold(0, |at, &piece| {
            let place = nodes[at].next.binary_search_by_key(&piece, |(own, _)| *own);
            place.map(|place| nodes[at].next[place].1 as usize).unwrap_or_else(|place| {
                let new = nodes.len();
                nodes[at].next.insert(place, (piece, new as u32));
                let repeats = if let Piece::Many(chars) = piece { Some(chars) } else { None };
                nodes.push(Node { repeats, ..Node::default() });
                new
            })
        });
        if nodes[last].ends.last() != Some(&end) {
            nodes[last].ends.push(end);
        }
    }
    nodes
}

/// Adds a trie to `nodes`, with one node for all those from which it goes on alike. Returns its root.
fn merge(trie: Vec<Node>, nodes: &mut Vec<Node>) -> u32 {
    let (mut merged, mut known) = (vec![0; trie.len()], HashMap::new());
    for (at, mut node) in trie.into_iter().enumerate().rev() {
        node.next.iter_mut().for_each(|(_, to)| *to = merged[*to as usize]);
        merged[at] = *known.entry(node).or_insert_with_key(|node| {
            nodes.push(node.clone());
            nodes.len() as u32 - 1
        });
    }
    merged[0]
}
