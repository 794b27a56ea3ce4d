//! Scalars as text, numbers, words and JSON.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde_json::Value as Json;

use super::node::{Style, Value};
use super::syntax::{is_template, unrendered};
use super::{Cursor, kubectl};
use crate::model::Keyword;
use crate::model::source::{Diagnostic, did_you_mean, quoted};

impl<'r> Cursor<'r> {
    /// Its text if it is a scalar, with no complaint if it is not.
    pub fn as_text(self) -> Option<&'r str> {
        match self.value()? {
            Value::Scalar(text, _) => Some(text),
            _ => None,
        }
    }

    fn plain(self) -> Option<&'r str> {
        self.as_text().filter(|_| matches!(self.value(), Some(Value::Scalar(_, Style::Plain))))
    }

    /// A scalar as it is written, whatever type YAML would give it.
    pub fn text(self) -> Option<&'r str> {
        match self.value()? {
            Value::Scalar(_, Style::Tagged) => {
                self.report_with(
                    "YAML tags are not supported",
                    "quote a value that starts with `!`",
                );
            }
            Value::Scalar(text, _) => return Some(text),
            _ => self.reader.report(self.wrong_shape("a single value")),
        }
        None
    }

    /// As [`Self::text`], in a manifest: a template that is left in it is reported.
    pub fn rendered(self) -> Option<&'r str> {
        let text = self.text()?;
        if is_template(text) && text.contains("}}") {
            self.reader.report(unrendered(&self.span()));
            return None;
        }
        Some(text)
    }

    /// As [`Self::rendered`], where the API server insists on a string.
    pub fn string(self) -> Option<&'r str> {
        self.insist_on_string();
        self.rendered()
    }

    /// Rejects a scalar that Kubernetes would not read as a string.
    pub fn insist_on_string(self) {
        let Some(text) = self.plain() else { return };
        let read_as = match () {
            () if kubectl::boolean(text).is_some() => "a boolean",
            () if kubectl::number(text).is_some() || is_infinite_or_nan(text) => "a number",
            () => return,
        };
        let message = format!(
            "{} takes strings, and YAML reads {} as {read_as}",
            quoted(self.name),
            quoted(text)
        );
        self.reader.reject(self.diagnostic(message).help(format!("quote it: \"{text}\"")));
    }

    /// Rejects quotes where the API server wants a number or a boolean.
    pub fn unquoted(self) -> Self {
        if matches!(self.value(), Some(Value::Scalar(_, Style::Quoted))) {
            let message = format!("{} does not take a string", quoted(self.name));
            self.reader.reject(self.diagnostic(message).help("remove the quotes"));
        }
        self
    }

    /// The [`Self::rendered`] elements of a list.
    pub fn texts(self) -> Vec<String> {
        self.list().filter_map(|item| item.required().rendered()).map(String::from).collect()
    }

    /// Any spelling of a boolean that Kubernetes knows.
    pub fn boolean(self) -> Option<bool> {
        let text = self.rendered()?;
        let value = kubectl::boolean(text);
        if value.is_none() {
            self.report(format!(
                "{} must be true or false, not {}",
                quoted(self.name),
                quoted(text)
            ));
        }
        value
    }

    /// A whole number in decimal.
    pub fn number<N: FromStr + PartialOrd + Display>(self, range: RangeInclusive<N>) -> Option<N> {
        let text = self.rendered()?;
        let number = decimal(text).filter(|number| range.contains(number));
        if number.is_none() {
            let (name, start, end) = (quoted(self.name), range.start(), range.end());
            self.report(format!(
                "{name} must be a number from {start} to {end}, not {}",
                quoted(text)
            ));
        }
        number
    }

    pub fn port(self) -> Option<u16> {
        self.number(1..=u16::MAX)
    }

    /// Its key, as a port.
    pub fn key_as_port(self) -> Result<u16, Diagnostic> {
        decimal(self.name).filter(|port| *port != 0).ok_or_else(|| {
            let message =
                format!("a port must be a number from 1 to 65535, not {}", quoted(self.name));
            Diagnostic::at(&self.key_span(), message)
        })
    }

    pub fn keyword<W: Keyword>(self) -> Option<W> {
        self.word_or(&[])
    }

    /// One of `W`'s words. The `others` are valid too, and yield nothing.
    pub fn word_or<W: Keyword>(self, others: &[&str]) -> Option<W> {
        let text = self.rendered()?;
        let word = W::from_keyword(text);
        if word.is_none() && !others.contains(&text) {
            let all: Vec<_> =
                W::ALL.iter().map(|word| word.keyword()).chain(others.iter().copied()).collect();
            self.not_one_of(&all);
        }
        word
    }

    /// Reports that its text is none of `choices`.
    pub fn not_one_of(self, choices: &[&str]) {
        let text = self.as_text().unwrap_or_default();
        let help = did_you_mean(text, choices)
            .unwrap_or_else(|| format!("use one of {}", choices.join(", ")));
        self.report_with(format!("unknown value {} for {}", quoted(text), quoted(self.name)), help);
    }

    /// The whole value. A scalar is a number or a boolean only if that leaves its text unchanged.
    pub fn json(self) -> Json {
        match self.value() {
            None => Json::Null,
            Some(Value::List(_)) => self.list().map(Self::json).collect(),
            Some(Value::Map(_)) => {
                self.unique().entries().map(|entry| (entry.name, entry.json())).collect()
            }
            Some(Value::Scalar(..)) => match self.plain() {
                Some("true" | "True" | "TRUE") => true.into(),
                Some("false" | "False" | "FALSE") => false.into(),
                plain => plain
                    .and_then(|text| {
                        text.parse::<serde_json::Number>()
                            .ok()
                            .filter(|number| number.to_string() == text)
                    })
                    .map_or_else(|| self.text().into(), Json::Number),
            },
        }
    }
}

/// A leading zero is refused, since Kubernetes would read the number as octal.
fn decimal<N: FromStr>(text: &str) -> Option<N> {
    let plain =
        text.bytes().all(|byte| byte.is_ascii_digit()) && (text == "0" || !text.starts_with('0'));
    text.parse().ok().filter(|_| plain)
}

fn is_infinite_or_nan(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    [".inf", ".nan"].iter().any(|word| word.eq_ignore_ascii_case(unsigned))
}
