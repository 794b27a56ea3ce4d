//! One string for each way in which a list of patterns can split all strings.
//!
//! The patterns run side by side as one automaton. A breadth-first walk of its states meets every
//! combination of patterns that some string satisfies, and the shortest string that does.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};

use super::automaton::{Automaton, Signature, StateId};
use super::glob::Glob;

/// Ten thousand patterns of ordinary length stay below it; many stars in one pattern do not.
const MAX_STATES: usize = 200_000;

/// No set of characters splits a pool, so one that no pattern spells stands for the rest of it.
const POOLS: [&str; 3] = ["xyzwvutsrqponmlkjihgfedcba0123456789-_.", "/", "[]^|"];

/// Tests, each passed by a string that matches any of its globs, over the strings of one shape.
pub(super) struct Strings {
    automaton: RefCell<Automaton>,
    examples: Vec<String>,
}

/// Strings that stand for all the others.
pub(super) struct Samples {
    /// One for each class.
    pub distinct: Vec<String>,
    /// More members of those classes, taken from the patterns.
    pub others: Vec<String>,
    /// Whether every class is there.
    pub complete: bool,
}

impl Strings {
    pub fn new(shape: &[Glob], tests: &[Vec<Glob>]) -> Self {
        let mut seen = HashSet::new();
        let tests = || tests.iter().enumerate();
        let unique = tests().filter(|(_, globs)| seen.insert(*globs));
        let tested = unique.flat_map(|(at, globs)| globs.iter().map(move |glob| (glob, at)));
        let automaton = Automaton::new(shape, tested).into();
        let examples = tests().flat_map(|(_, globs)| globs).map(Glob::example).collect();
        Self { automaton, examples }
    }

    /// `None` for a string that is not of the shape.
    pub fn signature(&self, text: &str) -> Option<Signature> {
        self.automaton.borrow_mut().read(text)
    }

    /// Prefers the `wanted` strings, and then those that the patterns spell.
    pub fn samples(&self, wanted: impl IntoIterator<Item = String>) -> Samples {
        let mut samples = Samples { distinct: Vec::new(), others: Vec::new(), complete: true };
        let (mut classes, mut offered) = (HashSet::new(), HashSet::new());
        for text in wanted.into_iter().chain(self.examples.iter().cloned()) {
            // A suffix may need the start that the shape asks for.
            let spellings = [text.clone(), format!("/{text}")].into_iter();
            let fitting = spellings.filter_map(|text| Some((self.signature(&text)?, text))).next();
            let Some((signature, text)) = fitting else { continue };
            if offered.insert(text.clone()) {
                let is_new = classes.insert(signature);
                (if is_new { &mut samples.distinct } else { &mut samples.others }).push(text);
            }
        }
        let mut automaton = self.automaton.borrow_mut();
        let mut seen = HashSet::from([Automaton::START]);
        let mut visits = vec![Visit { state: Automaton::START, reached_by: None }];
        let mut at = 0;
        while let Some(&Visit { state, .. }) = visits.get(at) {
            if automaton.signature(state).is_some_and(|signature| classes.insert(signature)) {
                samples.distinct.push(text_of(&visits, at));
            }
            if seen.len() > MAX_STATES {
                samples.complete = false;
                break;
            }
            for c in alphabet(&automaton.spelt(state)) {
                let next = automaton.step(state, c);
                if automaton.may_fit(next) && seen.insert(next) {
                    visits.push(Visit { state: next, reached_by: Some((at, c)) });
                }
            }
            at += 1;
        }
        samples
    }
}

/// A state on the walk.
struct Visit {
    state: StateId,
    /// The position of the visit before it, and the character between the two.
    reached_by: Option<(usize, char)>,
}

fn text_of(visits: &[Visit], at: usize) -> String {
    let back = std::iter::successors(visits[at].reached_by, |(from, _)| visits[*from].reached_by);
    Vec::from_iter(back).into_iter().rev().map(|(_, c)| c).collect()
}

/// One of each kind of character that can lead somewhere else, where patterns go on with `spelt`.
fn alphabet(spelt: &BTreeSet<char>) -> impl Iterator<Item = char> {
    let fresh = POOLS.iter().filter_map(|pool| pool.chars().find(|c| !spelt.contains(c)));
    // Patterns that go on with a whole pool leave its class to some other character.
    let is_crowded = POOLS.iter().any(|pool| is_used_up(pool, spelt));
    let rest = is_crowded.then_some('!'..='~').into_iter().flatten();
    fresh.chain(spelt.iter().copied()).chain(rest.filter(|c| !spelt.contains(c)))
}

fn is_used_up(pool: &str, spelt: &BTreeSet<char>) -> bool {
    pool.len() > 1 && pool.chars().all(|c| spelt.contains(&c))
}

/// Past this many classes of one list-valued attribute, only pairs of them are tried.
const MAX_COMBINED: usize = 8;
/// Past this many, only single ones.
const MAX_PAIRED: usize = 40;

impl Samples {
    /// The lists that a repeated header or a list in a claim can be, shortest first, and whether
    /// they are all there. A list matches when any of its items does.
    pub fn lists(&self) -> (Vec<Vec<&str>>, bool) {
        let count = self.distinct.len();
        let longest = match count {
            ..=MAX_COMBINED => count,
            _ if count <= MAX_PAIRED => 2,
            _ => 1,
        };
        let mut lists: Vec<Vec<&str>> = Vec::new();
        let mut latest: Vec<Vec<usize>> = (0..count).map(|at| vec![at]).collect();
        for length in 1..=longest {
            let spell = |list: &Vec<usize>| list.iter().map(|at| &*self.distinct[*at]).collect();
            lists.extend(latest.iter().map(spell));
            if length == 1 {
                lists.extend(self.others.iter().map(|text| vec![text.as_str()]));
            }
            let grow = |list: &Vec<usize>| -> Vec<_> {
                (list[length - 1] + 1..count).map(|at| [&list[..], &[at]].concat()).collect()
            };
            latest = latest.iter().filter(|_| length < longest).flat_map(grow).collect();
        }
        (lists, self.complete && longest == count)
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.distinct.iter().chain(&self.others).map(String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::analysis::glob::Chars;
    use crate::predict::StringMatch;

    fn glob(value: &str) -> Vec<Glob> {
        let is_template = value.contains('{');
        vec![if is_template { Glob::template(value) } else { Glob::of(&StringMatch::new(value)) }]
    }

    #[rstest]
    #[case::nothing(&[], &["/"])]
    #[case::exact(&["/a"], &["/", "/a"])]
    #[case::no_path_starts_so(&["a*"], &["/"])]
    #[case::exact_inside_prefix(&["/a*", "/a"], &["/", "/ax", "/a"])]
    #[case::prefix_with_suffix(&["/a*", "*.js"], &["/", "/ax", "/x.js", "/a.js"])]
    #[case::template_narrower_than_prefix(&["/a/{**}", "/a/*"], &["/", "/a/x", "/a/["])]
    #[case::one_segment_or_more(&["/a/{*}", "/a/{**}"], &["/", "/a/x", "/a/"])]
    fn paths_fall_into_classes(#[case] patterns: &[&str], #[case] classes: &[&str]) {
        let tests: Vec<_> = patterns.iter().map(|pattern| glob(pattern)).collect();
        let strings = Strings::new(&[Glob::exact("/").many(Chars::Path)], &tests);
        let samples = strings.samples(["/".to_owned()]);
        assert_eq!(samples.distinct, classes);
        assert!(samples.complete);
    }

    #[test]
    fn a_class_survives_patterns_that_use_up_every_plain_letter() {
        let mut tests: Vec<_> = POOLS[0].chars().map(|c| glob(&format!("{c}*"))).collect();
        tests.push(glob("*"));
        let strings = Strings::new(&[Glob::default().some(Chars::Name)], &tests);
        assert!(strings.samples([]).distinct.contains(&"A".to_owned()));
    }

    #[test]
    fn one_list_of_many_prefixes_and_suffixes_is_walked_to_its_end() {
        let values = (0..1000).flat_map(|n| [format!("/a{n}/*"), format!("*.b{n}")]);
        let tests = [values.flat_map(|value| glob(&value)).collect(), glob("/a7/*")];
        let strings = Strings::new(&[Glob::exact("/").many(Chars::Path)], &tests);
        let samples = strings.samples(["/".to_owned()]);
        assert_eq!(samples.distinct, ["/", "/a0/x", "/a7/x"]);
        assert!(samples.complete);
    }

    #[rstest]
    #[case::all_subsets(3, 7, true)]
    #[case::pairs(9, 45, false)]
    #[case::singles(41, 41, false)]
    fn lists_are_complete_while_few(#[case] n: usize, #[case] lists: usize, #[case] all: bool) {
        let distinct = (0..n).map(|number| number.to_string()).collect();
        let samples = Samples { distinct, others: Vec::new(), complete: true };
        assert_eq!((samples.lists().0.len(), samples.lists().1), (lists, all));
    }
}
