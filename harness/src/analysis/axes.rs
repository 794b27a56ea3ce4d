//! The attributes that vary independently of one another, and the values worth trying on each.

use std::collections::BTreeSet;

use serde_json::Value;

use super::addresses;
use super::request::{AxisValue, FORWARDED_FOR, USUAL_METHODS};
use super::rule_table::{ConstraintRef, Proxy, RuleTable};
use super::strings::{Chars, Glob, Samples, Strings};
use super::tokens::{self, SUBJECT};
use crate::input::case::check_header_name;
use crate::input::case::check_method;
use crate::input::objects::Attribute;
use crate::model::Text;
use crate::model::source::quoted;
use crate::predict::ValueMatcher;

/// Which axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Axis {
    Method,
    Path,
    Host,
    Address,
    /// In lower case.
    Header(String),
    Claim(Vec<String>),
}

impl Axis {
    /// `None` for what the entrance settles.
    pub fn of(attribute: &Attribute, posts: &[Proxy]) -> Option<Self> {
        let claim = |keys: &[String]| {
            let decides_validity = matches!(keys, [key] if key == "iss" || key == "aud");
            (!decides_validity).then(|| Self::Claim(keys.to_vec()))
        };
        match attribute {
            Attribute::Method => Some(Self::Method),
            Attribute::Path => Some(Self::Path),
            Attribute::Host => Some(Self::Host),
            Attribute::SourceIp | Attribute::RemoteIp | Attribute::DestinationIp => {
                Some(Self::Address)
            }
            Attribute::RequestPrincipal => claim(&["sub".into()]),
            Attribute::Presenter => claim(&["azp".into()]),
            Attribute::Claim(keys) => claim(keys),
            Attribute::Header(name) => match &*name.to_ascii_lowercase() {
                ":method" => Some(Self::Method),
                ":path" => Some(Self::Path),
                ":authority" | "host" => Some(Self::Host),
                name => match tokens::claim_copied_to(name, posts) {
                    Some(keys) => claim(&keys),
                    None => Some(Self::Header(name.into())),
                },
            },
            _ => None,
        }
    }
}

/// The globs of one value that is matched against a single string.
pub(super) fn globs(test: &ValueMatcher) -> Vec<Glob> {
    match test {
        ValueMatcher::Claim(_, pattern)
        | ValueMatcher::Sni(pattern)
        | ValueMatcher::Host(pattern)
        | ValueMatcher::Header(_, pattern)
        | ValueMatcher::Path(pattern)
        | ValueMatcher::RequestPrincipal { subject: pattern, .. } => vec![Glob::of(pattern)],
        ValueMatcher::Template(template) => vec![Glob::template(template)],
        _ => Vec::new(),
    }
}

/// What the atoms ask of a string. A list of values is one question, except that each request
/// principal goes with its own issuer.
pub(super) fn questions(atoms: &[&ConstraintRef]) -> Vec<Vec<Glob>> {
    let lists = atoms.iter().flat_map(|atom| [&atom.values, &atom.not_values]);
    let ask = |tests: &Vec<ValueMatcher>| match tests.first() {
        None => Vec::new(),
        Some(ValueMatcher::RequestPrincipal { .. }) => tests.iter().map(globs).collect(),
        Some(_) => vec![tests.iter().flat_map(globs).collect()],
    };
    lists.flat_map(ask).collect()
}

/// Makes the values of each axis, and notes why they may not be all that matter.
pub(super) struct Values<'a, 'm> {
    pub table: &'a RuleTable<'m>,
    pub default_host: &'a str,
    /// Whether the sides normalize paths differently.
    pub paths_differ: bool,
    pub doubts: &'a mut BTreeSet<String>,
}

impl Values<'_, '_> {
    /// The first edit restores the default.
    pub fn of(&mut self, axis: usize) -> Vec<AxisValue> {
        let table = self.table;
        let atoms: Vec<_> = table.atoms.iter().filter(|it| it.axis == Some(axis)).collect();
        let word = |chars| [Glob::default().some(chars)];
        match &table.axes[axis] {
            Axis::Method => {
                let samples = self.samples("methods", &word(Chars::Method), &atoms, &USUAL_METHODS);
                if samples.all().any(|method| check_method(method).is_err()) {
                    self.doubts.insert("a rule names a method that cannot be sent".into());
                }
                optional(samples.all().filter(|it| check_method(it).is_ok()))
                    .map(AxisValue::Method)
                    .collect()
            }
            Axis::Path => self.paths(&atoms),
            Axis::Host => {
                let wanted = [self.default_host, "other.example"];
                let samples = self.samples("hosts", &word(Chars::Host), &atoms, &wanted);
                let hosts = samples.all().filter(|host| *host != self.default_host);
                optional(hosts).map(AxisValue::Host).collect()
            }
            Axis::Address => addresses::edits(&atoms, &table.posts, self.doubts),
            Axis::Header(name) => self.header(name, &atoms),
            Axis::Claim(keys) => self.claim(keys, &atoms),
        }
    }

    fn samples(
        &mut self,
        what: &str,
        shape: &[Glob],
        atoms: &[&ConstraintRef],
        wanted: &[&str],
    ) -> Samples {
        let strings = Strings::new(shape, &questions(atoms));
        let samples = strings.samples(wanted.iter().map(|it| (*it).to_owned()));
        if !samples.complete {
            self.doubts.insert(format!("the patterns for {what} combine in too many ways"));
        }
        samples
    }

    fn paths(&mut self, atoms: &[&ConstraintRef]) -> Vec<AxisValue> {
        let shape = [Glob::exact("/").many(Chars::Path)];
        let samples = self.samples("paths", &shape, atoms, &["/", "/other"]);
        let mut paths: Vec<_> = samples.all().filter(|it| *it != "/").map(String::from).collect();
        if self.paths_differ {
            self.doubts.insert("path normalization changes, and paths have many spellings".into());
            let respelt = samples.distinct.iter().flat_map(|path| {
                let rest = &path[1..];
                [format!("/{path}"), format!("/x/..{path}"), format!("/x/..%2F{rest}")]
            });
            paths.extend(respelt.chain(["/%00".into()]));
        }
        optional(paths.iter().map(String::as_str)).map(AxisValue::Path).collect()
    }

    fn header(&mut self, name: &str, atoms: &[&ConstraintRef]) -> Vec<AxisValue> {
        let edit = |values: &[&str]| {
            AxisValue::Header(name.into(), values.iter().map(|it| Text::from(*it)).collect())
        };
        if check_header_name(name).is_err() {
            return vec![edit(&[])];
        }
        let visible = || Glob::default().one(Chars::Visible);
        let shape = [Glob::default(), visible(), visible().many(Chars::Field).one(Chars::Visible)];
        let what = format!("the header {}", quoted(name));
        let samples = self.samples(&what, &shape, atoms, &["other"]);
        [Vec::new()].iter().chain(&self.lists(&what, &samples)).map(|it| edit(it)).collect()
    }

    fn claim(&mut self, keys: &[String], atoms: &[&ConstraintRef]) -> Vec<AxisValue> {
        let edit = |value| AxisValue::Claim(keys.to_vec(), value);
        let (what, top) = (format!("the claim {}", quoted(&keys.join("."))), keys[0].as_str());
        let nested =
            |key: &Axis| matches!(key, Axis::Claim(it) if it != keys && it.starts_with(keys));
        let is_reserved = ["exp", "nbf", "iat"].contains(&top)
            || keys.len() > 1 && ["iss", "sub", "aud", "jti"].contains(&top);
        if is_reserved || self.table.axes.iter().any(nested) {
            self.doubts.insert(format!("a rule reads {what}, which cannot take every value"));
        }
        if is_reserved {
            return vec![edit(None)];
        }
        let shape = [Glob::default().many(Chars::Any)];
        let is_subject = keys == ["sub"];
        let samples =
            self.samples(&what, &shape, atoms, &[if is_subject { SUBJECT } else { "other" }]);
        let mut edits: Vec<_> = if is_subject || keys == ["jti"] {
            samples.all().map(|it| edit(Some(it.into()))).collect()
        } else {
            self.lists(&what, &samples).iter().map(|it| edit(Some(claim_value(it)))).collect()
        };
        edits.insert(if is_subject { edits.len() } else { 0 }, edit(None));

        // Where a proxy does not copy the claim, a caller can send the header itself.
        for atom in atoms {
            if let Attribute::Header(name) = &atom.constraint.attribute {
                edits.extend(self.header(&name.to_ascii_lowercase(), &[atom]));
            }
        }
        edits
    }

    fn lists<'s>(&mut self, what: &str, samples: &'s Samples) -> Vec<Vec<&'s str>> {
        let (lists, complete) = samples.lists();
        if !complete {
            self.doubts.insert(format!("the values of {what} combine in too many ways"));
        }
        lists
    }

    /// Rules on headers that depend on another axis, or that a caller cannot set freely.
    pub fn doubt_headers(&mut self) {
        for atom in &self.table.atoms {
            let Attribute::Header(name) = &atom.constraint.attribute else { continue };
            let name = name.to_ascii_lowercase();
            let is_stamped = ["x-forwarded-proto", "x-forwarded-client-cert", "x-request-id"]
                .contains(&&*name)
                || name == FORWARDED_FOR
                || name.starts_with("x-envoy-");
            let is_unsendable = name != ":method" && check_header_name(&name).is_err();
            if is_stamped || is_unsendable || tokens::touches(&name, &self.table.posts) {
                let name = quoted(&name);
                self.doubts.insert(format!("a rule reads the header {name}, which proxies handle"));
            }
        }
    }
}

/// A string with a space would be cut up if the claim is a space-delimited one; a list never is.
pub(super) fn claim_value(items: &[&str]) -> Value {
    match items {
        [only] if !only.is_empty() && !only.contains(' ') => (*only).into(),
        _ => items.into(),
    }
}

fn optional<'a>(values: impl IntoIterator<Item = &'a str>) -> impl Iterator<Item = Option<Text>> {
    [None].into_iter().chain(values.into_iter().map(|value| Some(value.into())))
}
