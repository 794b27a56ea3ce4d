//! What a class of requests has in common, in the terms of the rules that it matches and misses.
//!
//! The search gives one witness for each class. The class is then what the witness's deciding rules
//! ask, less what the rules that it got past would have matched.

mod of_prediction;
mod of_route;
mod term;
mod words;

use self::term::Term;
use crate::input::objects::Attribute;
use crate::predict::Attributes;

/// What the proxies read of the requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Layer {
    /// There is no proxy, or it is the same for both.
    #[default]
    Any,
    Tcp,
    Http,
}

/// The requests for which every required term holds, and of no exception every term.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Conditions {
    layer: Layer,
    required: Vec<Term>,
    exceptions: Vec<Vec<Term>>,
    /// What must be true besides, in words.
    remarks: Vec<String>,
}

impl Conditions {
    /// Whether the class's callers may send whatever they like.
    pub fn ask_nothing(&self) -> bool {
        self.required.len() == usize::from(self.caller_term().is_some())
            && self.exceptions.is_empty()
            && self.remarks.is_empty()
    }

    /// Whether a request to one proxy meets them.
    #[cfg(test)]
    pub fn admit(&self, attributes: &Attributes) -> bool {
        let hold = |terms: &Vec<Term>| terms.iter().all(|term| term.holds(attributes));
        let layer = if attributes.http.is_some() { Layer::Http } else { Layer::Tcp };
        [Layer::Any, layer].contains(&self.layer)
            && hold(&self.required)
            && !self.exceptions.iter().any(hold)
    }

    /// What the paths of all its requests start with, as far as one term tells.
    pub(super) fn path_start(&self) -> &str {
        self.required.iter().map(Term::path_start).max_by_key(|start| start.len()).unwrap_or("")
    }

    /// Whether these take in every request that `other` does. In doubt the answer is no.
    pub(super) fn include(&self, other: &Self) -> bool {
        let follows = |from: &[Term], term: &Term| from.iter().any(|given| given.implies(term));
        let is_kept_out = |exception: &Vec<Term>| {
            exception.iter().any(|term| other.required.iter().any(|given| given.contradicts(term)))
                || other
                    .exceptions
                    .iter()
                    .any(|wider| wider.iter().all(|term| follows(exception, term)))
        };
        (self.layer == Layer::Any || self.layer == other.layer)
            && self.remarks.iter().all(|remark| other.remarks.contains(remark))
            && self.required.iter().all(|term| follows(&other.required, term))
            && self.exceptions.iter().all(is_kept_out)
    }

    /// Takes in `other` if that is the same, but for being HTTP where this is TCP or the reverse.
    pub(super) fn absorb(&mut self, other: &Self) -> bool {
        let is_twin = self.layer != other.layer
            && (&self.required, &self.exceptions, &self.remarks)
                == (&other.required, &other.exceptions, &other.remarks);
        if is_twin {
            self.layer = Layer::Any;
        }
        is_twin
    }

    /// Adds something that must be true besides.
    pub(super) fn remark(&mut self, words: String) {
        if !self.remarks.contains(&words) {
            self.remarks.push(words);
        }
    }

    pub(super) fn on_any_layer(&self) -> Self {
        Self { layer: Layer::Any, ..self.clone() }
    }

    /// What is left for the caller whose identity is in `attributes`, if it is not ruled out.
    pub(super) fn for_caller(&self, attributes: &Attributes) -> Option<Self> {
        let rest = |terms: &Vec<Term>| {
            let (settled, open): (Vec<_>, Vec<_>) =
                terms.iter().cloned().partition(Term::is_on_identity);
            settled.iter().all(|term| term.holds(attributes)).then_some(open)
        };
        let (required, exceptions) =
            (rest(&self.required)?, self.exceptions.iter().filter_map(rest).collect());
        let mut left =
            Self { required, exceptions, layer: self.layer, remarks: self.remarks.clone() };
        left.simplify();
        left.exceptions.iter().all(|terms| !terms.is_empty()).then_some(left)
    }

    /// Of the identities that the rules ask for, keeps the value that the caller in `attributes`
    /// matches, and gives it.
    pub(super) fn narrow_to_caller(
        &mut self,
        attributes: &Attributes,
    ) -> Option<(Attribute, String)> {
        let is_wanted = |term: &Term| term.is_on_identity() && !term.negated;
        for term in self.required.iter_mut().filter(|term| is_wanted(term)) {
            let matching = term.values.iter().filter(|value| value.matches(attributes));
            term.values = Vec::from_iter(matching.max_by_key(|value| value.text == "*").cloned());
        }
        self.required
            .retain(|term| !is_wanted(term) || term.values.iter().any(|value| value.text != "*"));
        self.simplify();
        self.caller_term().map(|term| (term.attribute.clone(), term.values[0].text.clone()))
    }

    /// The one that a class's caller is named after.
    fn caller_term(&self) -> Option<&Term> {
        self.required
            .iter()
            .find(|term| term.is_on_identity() && !term.negated && term.values.len() == 1)
    }

    fn simplify(&mut self) {
        self.drop_empty_terms();
        loop {
            self.simplify_required();
            let required = &self.required;
            self.exceptions.retain(|terms| {
                !terms.iter().any(|term| required.iter().any(|given| given.contradicts(term)))
            });
            for terms in &mut self.exceptions {
                terms.retain(|term| !required.iter().any(|given| given.implies(term)));
                terms
                    .iter_mut()
                    .for_each(|term| required.iter().for_each(|given| term.narrow(given)));
            }
            self.drop_empty_terms();
            let single: Vec<_> = self.exceptions.extract_if(.., |terms| terms.len() == 1).collect();
            if single.is_empty() {
                break;
            }
            self.required.extend(single.iter().map(|terms| terms[0].opposite()));
        }
        self.exceptions.dedup();
    }

    /// A list with no values is never matched.
    fn drop_empty_terms(&mut self) {
        self.exceptions.retain_mut(|terms| {
            terms.retain(|term| !term.negated || !term.values.is_empty());
            terms.iter().all(|term| !term.values.is_empty())
        });
    }

    fn simplify_required(&mut self) {
        let mut kept = Vec::<Term>::new();
        for term in
            std::mem::take(&mut self.required).into_iter().filter(|term| !term.values.is_empty())
        {
            match kept
                .iter_mut()
                .find(|other| term.negated && other.negated && other.is_about_the_same(&term))
            {
                Some(other) if other.implies(&term) => {}
                Some(other) => {
                    let mut more = term;
                    more.narrow(other);
                    other.values.extend(more.values);
                }
                None => kept.push(term),
            }
        }
        // What is wanted is narrowed by what is not, before the latter is dropped as needless.
        kept.sort_by_key(|term| term.negated);
        let mut index = 0;
        while index < kept.len() {
            let mut term = kept.remove(index);
            if !kept.iter().any(|given| given.implies(&term)) {
                kept.iter().for_each(|given| term.narrow(given));
                if !term.negated || !term.values.is_empty() {
                    kept.insert(index, term);
                    index += 1;
                }
            }
        }
        self.required = kept;
    }
}
