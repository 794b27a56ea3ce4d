//! The attributes that vary independently of one another, and the values worth trying on each.

use std::collections::BTreeSet;

use serde_json::Value;

use super::gaps::Patterns;
use super::glob::{Chars, Glob};
use super::hosts::is_host;
use super::request::{AxisValue, FORWARDED_FOR, USUAL_METHODS};
use super::routes::Reads;
use super::rule_table::{Proxy, RuleTable};
use super::strings::{Samples, Strings};
use super::tokens::{self, SUBJECT};
use super::{Fixed, Gap, addresses};
use crate::input::case::check_header_name;
use crate::input::case::check_method;
use crate::input::objects::Attribute;
use crate::model::Text;
use crate::predict::ValueMatcher;
use crate::predict::rbac::{ConstraintMatcher, ValueList};

/// An attribute of a request that takes its values whatever the others are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Axis {
    Method,
    Path,
    Address,
    /// In lower case.
    Header(String),
    Claim(Vec<String>),
    /// Of the query, which only routes read.
    Parameter(String),
}

impl Axis {
    /// `None` for what the connection settles.
    pub fn of(attribute: &Attribute, proxies: &[Proxy]) -> Option<Self> {
        let claim = |keys: &[String]| {
            let decides_validity = matches!(keys, [key] if key == "iss" || key == "aud");
            (!decides_validity).then(|| Self::Claim(keys.to_vec()))
        };
        match attribute {
            _ if is_host(attribute) => None,
            Attribute::Method => Some(Self::Method),
            Attribute::Path => Some(Self::Path),
            Attribute::SourceIp | Attribute::RemoteIp | Attribute::DestinationIp => {
                Some(Self::Address)
            }
            Attribute::RequestPrincipal => claim(&["sub".into()]),
            Attribute::Presenter => claim(&["azp".into()]),
            Attribute::Claim(keys) => claim(keys),
            Attribute::Header(name) => match &*name.to_ascii_lowercase() {
                ":method" => Some(Self::Method),
                ":path" => Some(Self::Path),
                name => match tokens::claim_copied_to(name, proxies) {
                    Some(keys) => claim(&keys),
                    None => Some(Self::Header(name.into())),
                },
            },
            _ => None,
        }
    }
}

/// The globs of one value that is matched against a single string.
pub(super) fn globs(value: &ValueMatcher) -> Vec<Glob> {
    match value {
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

/// What the constraints ask of a string. A list of values is one question, except that each request
/// principal goes with its own issuer.
pub(super) fn questions(constraints: &[&ConstraintMatcher]) -> Vec<Vec<Glob>> {
    let lists = constraints.iter().flat_map(|matcher| matcher.lists());
    let ask = |list: &ValueList| match list.matchers().next() {
        None => Vec::new(),
        Some(ValueMatcher::RequestPrincipal { .. }) => list.matchers().map(globs).collect(),
        Some(_) => vec![list.matchers().flat_map(globs).collect()],
    };
    lists.flat_map(ask).collect()
}

/// Makes the values of each axis, and notes why they may not be all that matter.
pub(super) struct Values<'a, 'm> {
    pub table: &'a RuleTable<'m>,
    pub fixed: &'a Fixed,
    /// Those of the NetworkPolicies on the way.
    pub ranges: Vec<ipnet::IpNet>,
    /// Whether the versions normalize paths differently.
    pub paths_differ: bool,
    pub gaps: &'a mut BTreeSet<Gap>,
    /// What routes ask on the axis at hand.
    pub of_routes: Vec<Vec<Glob>>,
}

impl Values<'_, '_> {
    /// The first value is the default.
    pub fn of(&mut self, axis: usize) -> Vec<AxisValue> {
        let table = self.table;
        let constraints = table.constraints_on(axis);
        self.of_routes = table.routes.questions(axis, self.gaps);
        match &table.axes[axis] {
            Axis::Method if self.fixed.method.is_some() => {
                vec![AxisValue::Method(self.fixed.method.clone())]
            }
            Axis::Path if self.fixed.path.is_some() => {
                vec![AxisValue::Path(self.fixed.path.clone())]
            }
            Axis::Method => {
                let shape = [Glob::default().some(Chars::Method)];
                let samples = self.samples(Patterns::Methods, &shape, &constraints, &USUAL_METHODS);
                if samples.all().any(|method| check_method(method).is_err()) {
                    self.gaps.insert(Gap::UnsendableMethod);
                }
                optional(samples.all().filter(|method| check_method(method).is_ok()))
                    .map(AxisValue::Method)
                    .collect()
            }
            Axis::Path => self.paths(&constraints),
            Axis::Address => {
                addresses::values(&constraints, &self.ranges, &table.proxies, self.gaps)
            }
            Axis::Header(name) => self.header(name, &constraints),
            Axis::Claim(keys) => self.claim(keys, &constraints),
            Axis::Parameter(name) => {
                let (what, shape) = (Patterns::Parameters, Glob::default().many(Chars::Parameter));
                let samples = self.samples(what, &[shape], &[], &["other"]);
                let value = |value| AxisValue::Parameter(name.as_str().into(), value);
                optional(samples.all()).map(value).collect()
            }
        }
    }

    fn samples(
        &mut self,
        what: Patterns,
        shape: &[Glob],
        constraints: &[&ConstraintMatcher],
        wanted: &[&str],
    ) -> Samples {
        let strings =
            Strings::new(shape, &[questions(constraints), self.of_routes.clone()].concat());
        let samples = strings.samples(wanted.iter().map(|text| (*text).to_owned()));
        if !samples.complete {
            self.gaps.insert(Gap::TooManyPatterns(what));
        }
        samples
    }

    fn paths(&mut self, constraints: &[&ConstraintMatcher]) -> Vec<AxisValue> {
        let shape = [Glob::exact("/").many(Chars::Path)];
        self.of_routes
            .extend(self.table.routes.before_rewrites(&questions(constraints), self.gaps));
        let samples = self.samples(Patterns::Paths, &shape, constraints, &["/", "/other"]);
        let mut paths: Vec<_> =
            samples.all().filter(|path| *path != "/").map(String::from).collect();
        if self.paths_differ {
            self.gaps.insert(Gap::NormalizationChanged);
            let respelt = samples.distinct.iter().flat_map(|path| {
                let rest = &path[1..];
                [format!("/{path}"), format!("/x/..{path}"), format!("/x/..%2F{rest}")]
            });
            paths.extend(respelt.chain(["/%00".into()]));
        }
        optional(paths.iter().map(String::as_str)).map(AxisValue::Path).collect()
    }

    fn header(&mut self, name: &str, constraints: &[&ConstraintMatcher]) -> Vec<AxisValue> {
        let axis_value = |lines: &[&str]| {
            AxisValue::Header(name.into(), lines.iter().map(|line| Text::from(*line)).collect())
        };
        if check_header_name(name).is_err() {
            return vec![axis_value(&[])];
        }
        let visible = || Glob::default().one(Chars::Visible);
        let shape = [Glob::default(), visible(), visible().many(Chars::Field).one(Chars::Visible)];
        let what = Patterns::Header(name.into());
        let samples = self.samples(what.clone(), &shape, constraints, &["other"]);
        if constraints.is_empty() {
            // A route reads the lines of a header as one.
            return optional(samples.all())
                .map(|line| axis_value(line.as_deref().as_slice()))
                .collect();
        }
        [Vec::new()]
            .iter()
            .chain(&self.lists(what, &samples))
            .map(|lines| axis_value(lines))
            .collect()
    }

    fn claim(&mut self, keys: &[String], constraints: &[&ConstraintMatcher]) -> Vec<AxisValue> {
        let axis_value = |value| AxisValue::Claim(keys.to_vec(), value);
        let (name, top) = (Text::from(keys.join(".")), keys[0].as_str());
        let what = Patterns::Claim(name.clone());
        let nested = |axis: &Axis| matches!(axis, Axis::Claim(other) if other != keys && other.starts_with(keys));
        let is_reserved = ["exp", "nbf", "iat"].contains(&top)
            || keys.len() > 1 && ["iss", "sub", "aud", "jti"].contains(&top);
        if is_reserved || self.table.axes.iter().any(nested) {
            self.gaps.insert(Gap::ConstrainedClaim(name));
        }
        if is_reserved {
            return vec![axis_value(None)];
        }
        let shape = [Glob::default().many(Chars::Any)];
        let is_subject = keys == ["sub"];
        let samples = self.samples(
            what.clone(),
            &shape,
            constraints,
            &[if is_subject { SUBJECT } else { "other" }],
        );
        let mut values: Vec<_> = if is_subject || keys == ["jti"] {
            samples.all().map(|text| axis_value(Some(text.into()))).collect()
        } else {
            self.lists(what, &samples)
                .iter()
                .map(|items| axis_value(Some(claim_value(items))))
                .collect()
        };
        values.insert(if is_subject { values.len() } else { 0 }, axis_value(None));

        // Where a proxy does not copy the claim, a caller can send the header itself.
        for matcher in constraints {
            if let Attribute::Header(name) = &matcher.constraint.attribute {
                values.extend(self.header(&name.to_ascii_lowercase(), &[matcher]));
            }
        }
        values
    }

    fn lists<'s>(&mut self, what: Patterns, samples: &'s Samples) -> Vec<Vec<&'s str>> {
        let (lists, complete) = samples.lists();
        if !complete {
            self.gaps.insert(Gap::TooManyPatterns(what));
        }
        lists
    }

    /// Finds the rules and routes on headers that depend on another axis, or that a caller cannot set freely.
    pub fn check_headers(&mut self) {
        let of_rules = self.table.constraints().map(|matcher| matcher.constraint.attribute.clone());
        let of_routes = self.table.routes.written_conditions().filter_map(|condition| {
            match Reads::of(condition) {
                Reads::Attribute(Attribute::Claim(keys)) if keys == ["aud"] => {
                    self.gaps.insert(Gap::ConstrainedClaim("aud".into()));
                    None
                }
                Reads::Attribute(attribute) if !is_host(&attribute) => Some(attribute),
                _ => None,
            }
        });
        for attribute in Vec::from_iter(of_rules.chain(of_routes)) {
            let Attribute::Header(name) = attribute else { continue };
            let name = name.to_ascii_lowercase();
            let is_stamped = ["x-forwarded-proto", "x-forwarded-client-cert", "x-request-id"]
                .contains(&&*name)
                || name == FORWARDED_FOR
                || name.starts_with("x-envoy-");
            let is_unsendable = name != ":method" && check_header_name(&name).is_err();
            if is_stamped || is_unsendable || tokens::touches(&name, &self.table.proxies) {
                self.gaps.insert(Gap::HeaderOfProxies(name.into()));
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
