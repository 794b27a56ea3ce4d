//! Compares one field of a rule with the request's attributes.

use serde::Serialize;
use serde_json::{Value, json};

use super::Location;
use crate::input::objects::Attribute;
use crate::model::{Credentials, without_token};
use crate::predict::Attributes;
use crate::predict::rbac::{ConstraintMatcher, Standing, ValueList};

crate::model::keywords! {
    /// The part of a rule that a field belongs to.
    Section {
        From = "from",
        To = "to",
        When = "when",
    }
}

crate::model::keywords! {
    /// Whether a field matches the request.
    FieldResult {
        Matches = "holds",
        Fails = "fails",
        /// The field needs HTTP, and the filter chain is TCP.
        Unreadable = "unreadable",
    }
}

/// A field such as `paths` or `notPaths`, or one list of a `when` condition.
#[derive(Clone, Serialize)]
pub(super) struct FieldTrace {
    pub section: Section,
    /// As the policy spells it; for a condition, its key.
    pub field: String,
    /// Whether `values` are those that must not match.
    pub negated: bool,
    pub result: FieldResult,
    /// What the proxy sees; null when there is nothing.
    pub sent: Value,
    /// What to print in place of `sent` when that is null.
    #[serde(skip)]
    pub lack: &'static str,
    #[serde(skip)]
    pub standing: Standing,
    pub values: Vec<String>,
    #[serde(flatten)]
    pub location: Location,
}

impl FieldTrace {
    /// One trace for the constraint's `values` and one for its `notValues`, where it has them.
    pub fn of(
        matcher: &ConstraintMatcher,
        section: Section,
        attributes: &Attributes,
        credentials: &Credentials,
    ) -> Vec<Self> {
        let constraint = matcher.constraint;
        let field = |list: &ValueList| {
            let result = match (matcher.is_left_out(attributes), list.admits(attributes)) {
                (true, _) => FieldResult::Unreadable,
                (_, true) => FieldResult::Matches,
                (_, false) => FieldResult::Fails,
            };
            let (sent, lack) = Self::sent(&constraint.attribute, attributes, credentials);
            let shown = |value: &str| constraint.attribute.masked(value, credentials);
            Some(Self {
                section,
                field: field_name(&constraint.key, list.negated && section != Section::When),
                negated: list.negated,
                result,
                sent,
                lack,
                standing: matcher.standing,
                location: Location::from(&list.matching(attributes).or(list.written.first())?.span),
                values: list.written.iter().map(|value| shown(value)).collect(),
            })
        };
        matcher.lists().into_iter().filter_map(field).collect()
    }

    /// The attribute's value, and the text to print if the request has none.
    fn sent(
        attribute: &Attribute,
        attributes: &Attributes,
        credentials: &Credentials,
    ) -> (Value, &'static str) {
        const NO_PEER: &str = "no identity (no client certificate reaches this proxy)";
        let peer = attributes.peer.as_ref();
        let of_token = |value: Value, lack| match attributes.claims {
            Some(_) => (value, lack),
            None => (Value::Null, "no verified token"),
        };
        let claim =
            |keys: &[&str]| of_token(json!(attributes.claim(keys)), "a token without that claim");
        let header = |name: &str| {
            let shown =
                |value: &str| credentials.masked_value(name, &without_token(value)).into_owned();
            let values: Vec<_> = attributes.header(name).iter().map(|value| shown(value)).collect();
            (if values.len() > 1 { json!(values) } else { json!(values.first()) }, "no such header")
        };
        match attribute {
            Attribute::Principal => (json!(peer.map(ToString::to_string)), NO_PEER),
            Attribute::Namespace => (json!(peer.map(|peer| &peer.namespace)), NO_PEER),
            Attribute::TrustDomain => (json!(peer.map(|peer| &peer.trust_domain)), NO_PEER),
            Attribute::ServiceAccount => {
                (json!(peer.map(|peer| format!("{}/{}", peer.namespace, peer.account))), NO_PEER)
            }
            Attribute::RequestPrincipal => {
                let text = |key| attributes.claim(&[key]).and_then(Value::as_str);
                let both = text("iss").zip(text("sub")).map(|(iss, sub)| format!("{iss}/{sub}"));
                of_token(json!(both), "a token that lacks `iss` or `sub`")
            }
            Attribute::Audiences => claim(&["aud"]),
            Attribute::Presenter => claim(&["azp"]),
            Attribute::Claim(keys) => claim(&keys.iter().map(String::as_str).collect::<Vec<_>>()),
            Attribute::SourceIp if attributes.hides_source => {
                (Value::Null, "no address (behind a tunnel, only `remoteIpBlocks` sees it)")
            }
            Attribute::SourceIp => (json!(attributes.source), ""),
            Attribute::RemoteIp => (json!(attributes.remote), ""),
            Attribute::DestinationIp => (json!(attributes.destination.ip()), ""),
            Attribute::Port => (json!(attributes.destination.port().to_string()), ""),
            Attribute::Sni => {
                (json!(Some(&attributes.sni).filter(|sni| !sni.is_empty())), "no server name")
            }
            Attribute::Host => header(":authority"),
            Attribute::Method => header(":method"),
            Attribute::Header(name) => header(&name.to_ascii_lowercase()),
            Attribute::Path => {
                (json!(attributes.path().map(|path| credentials.masked_path(path))), "")
            }
            _ => (Value::Null, "nothing that a proxy could match"),
        }
    }
}

/// `paths`, or `notPaths`.
fn field_name(key: &str, negated: bool) -> String {
    match key.split_at_checked(1) {
        Some((first, rest)) if negated => format!("not{}{rest}", first.to_ascii_uppercase()),
        _ => key.into(),
    }
}

impl FieldTrace {
    /// How similar the value sent is to the closest value that would match, from 0 to 1.
    pub fn likeness(&self) -> f64 {
        let sent = self.sent.as_str().filter(|_| !self.negated).unwrap_or_default();
        self.values.iter().map(|value| strsim::sorensen_dice(sent, value)).fold(0.0, f64::max)
    }
}
