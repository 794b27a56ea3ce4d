//! One field of a rule, held against what a proxy sees.

use serde::Serialize;
use serde_json::{Value, json};

use super::Location;
use crate::input::objects::{Attribute, AuthorizationPolicy, Constraint, MeshConfig};
use crate::model::source::Spanned;
use crate::predict::trace::{hits, without_token};
use crate::predict::{Attributes, is_http_only};

crate::model::keywords! {
    /// The part of a rule that a field stands in.
    Section {
        From = "from",
        To = "to",
        When = "when",
    }
}

crate::model::keywords! {
    /// What a field makes of a request.
    FieldResult {
        Holds = "holds",
        Fails = "fails",
        /// It reads HTTP, and the chain is TCP.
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
    /// Why nothing was seen.
    #[serde(skip)]
    pub lack: &'static str,
    pub values: Vec<String>,
    #[serde(flatten)]
    pub place: Location,
}

/// What fields are held against.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub config: &'a MeshConfig,
    pub view: &'a Attributes,
}

impl Scene<'_> {
    /// The constraint's values, then its negated ones.
    pub fn read(
        self,
        policy: &AuthorizationPolicy,
        section: Section,
        constraint: &Constraint,
    ) -> Vec<FieldTrace> {
        let attribute = &constraint.attribute;
        let side = |(values, negated): (&Vec<Spanned<String>>, bool)| {
            let hit =
                values.iter().find(|it| hits((attribute, it), policy, self.config, self.view));
            let result = if self.view.http.is_none() && is_http_only(attribute) {
                FieldResult::Unreadable
            } else if hit.is_some() != negated {
                FieldResult::Holds
            } else {
                FieldResult::Fails
            };
            let (sent, lack) = self.sent(attribute);
            Some(FieldTrace {
                section,
                field: spelling(&constraint.key, negated && section != Section::When),
                negated,
                result,
                sent,
                lack,
                place: Location::from(&hit.or(values.first())?.span),
                values: values.iter().map(|value| value.value.clone()).collect(),
            })
        };
        let sides = [(&constraint.values, false), (&constraint.not_values, true)];
        sides.into_iter().filter_map(side).collect()
    }

    /// The value that the attribute has, and the words for its having none.
    fn sent(self, attribute: &Attribute) -> (Value, &'static str) {
        const NO_PEER: &str = "no identity (no client certificate reaches this proxy)";
        let view = self.view;
        let peer = view.peer.as_ref();
        let of_token = |value: Value, lack| match view.claims {
            Some(_) => (value, lack),
            None => (Value::Null, "no verified token"),
        };
        let claim = |keys: &[&str]| of_token(json!(view.claim(keys)), "a token without that claim");
        let header = |name: &str| {
            let values: Vec<_> = view.header(name).iter().map(|it| without_token(it)).collect();
            (if values.len() > 1 { json!(values) } else { json!(values.first()) }, "no such header")
        };
        match attribute {
            Attribute::Principal => (json!(peer.map(ToString::to_string)), NO_PEER),
            Attribute::Namespace => (json!(peer.map(|it| &it.namespace)), NO_PEER),
            Attribute::TrustDomain => (json!(peer.map(|it| &it.trust_domain)), NO_PEER),
            Attribute::ServiceAccount => {
                (json!(peer.map(|it| format!("{}/{}", it.namespace, it.account))), NO_PEER)
            }
            Attribute::RequestPrincipal => {
                let text = |key| view.claim(&[key]).and_then(Value::as_str);
                let both = text("iss").zip(text("sub")).map(|(iss, sub)| format!("{iss}/{sub}"));
                of_token(json!(both), "a token that lacks `iss` or `sub`")
            }
            Attribute::Audiences => claim(&["aud"]),
            Attribute::Presenter => claim(&["azp"]),
            Attribute::Claim(keys) => claim(&keys.iter().map(String::as_str).collect::<Vec<_>>()),
            Attribute::SourceIp => (json!(view.source), ""),
            Attribute::RemoteIp => (json!(view.remote), ""),
            Attribute::DestinationIp => (json!(view.destination.ip()), ""),
            Attribute::Port => (json!(view.destination.port().to_string()), ""),
            Attribute::Sni => {
                (json!(Some(&view.sni).filter(|it| !it.is_empty())), "no server name")
            }
            Attribute::Host => header(":authority"),
            Attribute::Method => header(":method"),
            Attribute::Header(name) => header(&name.to_ascii_lowercase()),
            Attribute::Path => (json!(view.path()), ""),
            _ => (Value::Null, "nothing that a proxy could match"),
        }
    }
}

/// `paths`, or `notPaths`.
fn spelling(key: &str, negated: bool) -> String {
    match key.split_at_checked(1) {
        Some((first, rest)) if negated => format!("not{}{rest}", first.to_ascii_uppercase()),
        _ => key.into(),
    }
}

impl FieldTrace {
    /// From 0 to 1: how much the value sent resembles one that would have done.
    pub fn likeness(&self) -> f64 {
        let sent = self.sent.as_str().filter(|_| !self.negated).unwrap_or_default();
        self.values.iter().map(|value| strsim::sorensen_dice(sent, value)).fold(0.0, f64::max)
    }
}
