//! One list of values that an attribute of a request must, or must not, match.

use std::collections::HashSet;

use crate::analysis::inclusion::are_disjoint;
use crate::input::objects::{Attribute, is_identity};
use crate::model::{Credentials, Text};
use crate::predict::rbac::{ConstraintMatcher, ValueList};
use crate::predict::{Attributes, ValueMatcher};

/// Lists with more pairs of values than this are not searched for a contradiction.
const MAX_PAIRS: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Value {
    /// As written, with a credential masked.
    pub text: String,
    /// Absent for what only a route can ask, such as a regular expression.
    pub matcher: Option<ValueMatcher>,
}

impl Value {
    pub fn matches(&self, attributes: &Attributes) -> bool {
        self.matcher.as_ref().is_some_and(|matcher| matcher.matches(attributes))
    }

    /// Equal for two values that mean the same.
    fn key(&self) -> Result<&ValueMatcher, &str> {
        self.matcher.as_ref().ok_or(&self.text)
    }

    fn with(&self, other: &Self, test: fn(&ValueMatcher, &ValueMatcher) -> bool) -> bool {
        self.matcher
            .as_ref()
            .zip(other.matcher.as_ref())
            .is_some_and(|(own, other)| test(own, other))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Term {
    pub attribute: Attribute,
    /// Whether none of the values may match. If not, one must.
    pub negated: bool,
    pub values: Vec<Value>,
    /// The proxy that reads the attribute, if by then it may not be what the caller sent.
    pub seen_at: Option<Text>,
}

impl Term {
    pub fn of(
        matcher: &ConstraintMatcher,
        list: &ValueList,
        credentials: &Credentials,
    ) -> Option<Self> {
        let attribute = match &matcher.constraint.attribute {
            Attribute::Header(name) => Attribute::Header(name.to_ascii_lowercase()),
            other => other.clone(),
        };
        let value = |(matcher, written): (&ValueMatcher, &str)| {
            let text = attribute.masked(written, credentials);
            Value { text, matcher: Some(matcher.clone()) }
        };
        let values: Vec<_> = list.usable().map(value).collect();
        (!values.is_empty()).then_some(Self {
            attribute,
            negated: list.negated,
            values,
            seen_at: None,
        })
    }

    pub fn is_on_identity(&self) -> bool {
        is_identity(&self.attribute)
    }

    pub fn holds(&self, attributes: &Attributes) -> bool {
        self.values.iter().any(|value| value.matches(attributes)) != self.negated
    }

    /// What the path starts with, as it is sent, wherever this holds.
    pub fn path_start(&self) -> &str {
        let values = self.values.iter().filter(|_| !self.negated && self.seen_at.is_none());
        let starts = values.map(|value| value.matcher.as_ref().map_or("", |own| own.path_start()));
        let common = starts.reduce(|common, start| {
            let same = common.bytes().zip(start.bytes()).take_while(|(own, other)| own == other);
            &common[..common.floor_char_boundary(same.count())]
        });
        common.unwrap_or("")
    }

    pub fn opposite(&self) -> Self {
        Self { negated: !self.negated, ..self.clone() }
    }

    pub fn is_about_the_same(&self, other: &Self) -> bool {
        self.attribute == other.attribute && self.seen_at == other.seen_at
    }

    /// Whether `other` holds wherever this does. In doubt the answer is no.
    pub fn implies(&self, other: &Self) -> bool {
        self.settles(other) == Some(true)
    }

    pub fn contradicts(&self, other: &Self) -> bool {
        self.settles(other) == Some(false)
    }

    /// Whether a list has values, of which none matches the attribute as it is sent where this holds.
    pub fn excludes_all(&self, attribute: &Attribute, list: &ValueList) -> bool {
        let is_apart = |own: &Value| {
            own.matcher
                .as_ref()
                .is_some_and(|own| list.matchers().all(|other| are_disjoint(own, other)))
        };
        (&self.attribute, self.negated, &self.seen_at) == (attribute, false, &None)
            && list.matchers().next().is_some()
            && self.values.len().saturating_mul(list.written.len()) <= MAX_PAIRS
            && self.values.iter().all(is_apart)
    }

    /// Whether `other` holds, if that follows from this.
    fn settles(&self, other: &Self) -> Option<bool> {
        let matches = match self.negated {
            _ if !self.is_about_the_same(other) => None,
            true => other.values.iter().all(self.includes()).then_some(false),
            false if self.values.iter().all(other.includes()) => Some(true),
            false => (self.can_pair(other)
                && other.values.iter().all(|value| self.excludes(value)))
            .then_some(false),
        };
        matches.map(|matches| matches != other.negated)
    }

    /// Drops the values that cannot match where `given` holds.
    pub fn narrow(&mut self, given: &Self) {
        if self.is_about_the_same(given) && given.negated {
            let is_ruled_out = given.includes();
            self.values.retain(|value| !is_ruled_out(value));
        } else if self.is_about_the_same(given) && self.can_pair(given) {
            self.values.retain(|value| !given.excludes(value));
        }
    }

    fn can_pair(&self, other: &Self) -> bool {
        self.values.len().saturating_mul(other.values.len()) <= MAX_PAIRS
    }

    /// A test of whether one of its values matches all that another value does.
    fn includes(&self) -> impl Fn(&Value) -> bool {
        let listed: HashSet<_> = self.values.iter().map(Value::key).collect();
        let is_wide = |value: &&Value| {
            value.text.contains('*')
                || matches!(self.attribute, Attribute::SourceIp | Attribute::RemoteIp)
        };
        let wide: Vec<_> = self.values.iter().filter(is_wide).collect();
        move |value| {
            listed.contains(&value.key())
                || wide.iter().any(|wide| wide.with(value, ValueMatcher::includes))
        }
    }

    /// Whether no request matches both `value` and one of its own.
    fn excludes(&self, value: &Value) -> bool {
        self.values.iter().all(|own| own.with(value, are_disjoint))
    }
}
