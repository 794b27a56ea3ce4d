//! Which of many rules or values are worth trying on a request. It only proposes: what is listed may
//! still miss, and what is not listed cannot match.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use super::{ConstraintMatcher, Rule, Standing};
use crate::predict::values::principal;
use crate::predict::{Attributes, StringMatch, ValueMatcher};

/// Numbered items, by the values of which they need one to match.
#[derive(Default)]
pub(crate) struct Shortlist {
    always: Vec<usize>,
    /// Those that wait for a value which a TCP chain does not read.
    on_tcp: Vec<usize>,
    fields: Vec<(Field, Patterns)>,
}

#[derive(PartialEq)]
enum Field {
    Principal,
    Path,
    Host,
    Header(String),
}

/// An exact text counts as a start.
#[derive(Default)]
struct Patterns {
    starts: Affixes,
    ends: Affixes,
}

#[derive(Default)]
struct Affixes {
    items: HashMap<Box<str>, Vec<usize>>,
    lengths: BTreeSet<usize>,
}

impl Shortlist {
    /// Lists the item whenever the value matches.
    pub fn add_value(&mut self, item: usize, value: &ValueMatcher) {
        let Some(field) = Field::of(value) else { return push_new(&mut self.always, item) };
        if field != Field::Principal {
            push_new(&mut self.on_tcp, item);
        }
        let known = self.fields.iter().position(|(known, _)| *known == field);
        let place = known.unwrap_or_else(|| {
            self.fields.push((field, Patterns::default()));
            self.fields.len() - 1
        });
        let patterns = &mut self.fields[place].1;
        match value {
            ValueMatcher::Principal(all) => all.iter().for_each(|one| patterns.add(one, item)),
            ValueMatcher::Path(one) | ValueMatcher::Host(one) | ValueMatcher::Header(_, one) => {
                patterns.add(one, item);
            }
            _ => patterns.starts.add(value.path_start(), item),
        }
    }

    /// Lists the item whenever those constraints of the clause that `count` admit a request.
    pub fn add_clause(
        &mut self,
        item: usize,
        clause: &[ConstraintMatcher],
        counts: impl Fn(&ConstraintMatcher) -> bool,
    ) {
        self.add_guarded(item, guard(clause, &counts).map(|guard| vec![guard]));
    }

    /// Lists the item whenever the rule matches, as far as the constraints that `count` tell.
    pub fn add_rule(
        &mut self,
        item: usize,
        rule: &Rule,
        counts: impl Fn(&ConstraintMatcher) -> bool,
    ) {
        let parts = [&rule.to[..], &rule.from, std::slice::from_ref(&rule.when)];
        let mut parts = parts.into_iter().filter(|clauses| !clauses.is_empty());
        let guards =
            parts.find_map(|clauses| clauses.iter().map(|clause| guard(clause, &counts)).collect());
        self.add_guarded(item, guards);
    }

    fn add_guarded(&mut self, item: usize, guards: Option<Vec<&ConstraintMatcher>>) {
        let Some(guards) = guards else { return self.always.push(item) };
        let values = guards.into_iter().flat_map(|guard| guard.values.matchers());
        values.for_each(|value| self.add_value(item, value));
    }

    /// Ascending.
    pub fn of(&self, attributes: &Attributes) -> Vec<usize> {
        let mut items = self.always.clone();
        if attributes.http.is_none() {
            items.extend(&self.on_tcp);
        }
        for (field, Patterns { starts, ends }) in &self.fields {
            for text in field.texts(attributes) {
                starts.find(&mut items, text.len(), |length| text.get(..length));
                ends.find(&mut items, text.len(), |length| text.get(text.len() - length..));
            }
        }
        items.sort();
        items.dedup();
        items
    }
}

/// A constraint that admits a request only if one of some indexed values matches.
fn guard<'c, 'm>(
    clause: &'c [ConstraintMatcher<'m>],
    counts: impl Fn(&ConstraintMatcher) -> bool,
) -> Option<&'c ConstraintMatcher<'m>> {
    clause.iter().find(|matcher| {
        matcher.standing == Standing::Read
            && matcher.values.matchers().next().is_some_and(|first| Field::of(first).is_some())
            && counts(matcher)
    })
}

fn push_new(items: &mut Vec<usize>, item: usize) {
    if items.last() != Some(&item) {
        items.push(item);
    }
}

impl Field {
    fn of(value: &ValueMatcher) -> Option<Self> {
        Some(match value {
            ValueMatcher::Principal(_) => Self::Principal,
            ValueMatcher::Path(_) | ValueMatcher::Template(_) => Self::Path,
            ValueMatcher::Host(_) => Self::Host,
            ValueMatcher::Header(name, _) => Self::Header(name.clone()),
            _ => return None,
        })
    }

    fn texts<'a>(&self, attributes: &'a Attributes) -> Vec<Cow<'a, str>> {
        Vec::from_iter(match self {
            Self::Principal => attributes.peer.as_ref().map(|peer| principal(peer).into()),
            Self::Path => attributes.path().map(Cow::from),
            Self::Host => {
                attributes.http.as_ref().map(|http| http.host.to_ascii_lowercase().into())
            }
            Self::Header(name) => return attributes.header(name),
        })
    }
}

impl Patterns {
    fn add(&mut self, pattern: &StringMatch, item: usize) {
        match pattern {
            StringMatch::NotEmpty => self.starts.add("", item),
            StringMatch::Prefix(text) | StringMatch::Exact(text) => self.starts.add(text, item),
            StringMatch::Suffix(text) => self.ends.add(text, item),
        }
    }
}

impl Affixes {
    fn add(&mut self, text: &str, item: usize) {
        self.lengths.insert(text.len());
        push_new(self.items.entry(text.into()).or_default(), item);
    }

    fn find<'t>(
        &self,
        found: &mut Vec<usize>,
        longest: usize,
        part: impl Fn(usize) -> Option<&'t str>,
    ) {
        let parts = self.lengths.range(..=longest).filter_map(|length| part(*length));
        parts.filter_map(|part| self.items.get(part)).for_each(|items| found.extend(items));
    }
}
