//! The fields of an observation that are compared.

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::check::Field;
use crate::model::{Answer, Credentials, Keyword, Observation, Received, masked_host};

/// The fields that have a value, in order.
pub(crate) type Fields = Vec<(Field, Value)>;

/// An answer as results hold it.
pub(crate) fn answer_fields(answer: &Answer) -> Fields {
    let rule = answer.rule.as_ref();
    Field::with_values(|field| match field {
        Field::Verdict => json!(answer.verdict),
        Field::Status => json!(answer.status),
        Field::GrpcStatus => json!(answer.grpc_status),
        Field::Policy => json!(answer.policy().map_or("none", |policy| policy)),
        Field::Simulated => json!(answer.simulated.as_ref().map(|_| true)),
        Field::Rule => json!(rule.map(|rule| rule.index)),
        Field::DryRun => json!(answer.dry_run),
        Field::Audit => json!(answer.audit),
        Field::AuthorizerCalled => json!(answer.authorizer_called),
        Field::At => json!(answer.at),
        // It goes without saying where `to` names it.
        Field::Reaches => {
            let is_named = answer.arrival.as_ref().is_some_and(|arrival| arrival.is_named);
            json!(answer.reaches.as_ref().filter(|_| !is_named))
        }
        Field::Received => {
            answer.received().map_or(Value::Null, |Received { path, host, headers }| {
                let headers = headers.iter().map(|(name, value)| {
                    (&**name, json!(Credentials::default().masked_value(name, value)))
                });
                request_value(Some(path), Some(host), headers)
            })
        }
        Field::Hops | Field::Obstacle => Value::Null,
    })
}

/// What an application received or should receive, with the credentials in its path and its
/// host masked.
pub(crate) fn request_value<'a>(
    path: Option<&str>,
    host: Option<&str>,
    headers: impl Iterator<Item = (&'a str, Value)>,
) -> Value {
    let path = path.map(|path| json!(Credentials::default().masked_path(path)));
    let host = host.map(|host| json!(masked_host(host)));
    let headers = Some(Value::from_iter(headers)).filter(|headers| *headers != json!({}));
    let fields = [("path", path), ("host", host), ("headers", headers)];
    fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

impl Field {
    /// Each field whose value is not null.
    pub fn with_values(value: impl Fn(Self) -> Value) -> Fields {
        let all = Self::ALL.iter().map(|field| (*field, value(*field)));
        all.filter(|(_, value)| !value.is_null()).collect()
    }
}

/// The value of a field that every answer has, when nothing of its kind happened.
pub(crate) fn quiet_value(field: Field) -> Option<Value> {
    match field {
        Field::Policy | Field::DryRun => Some(json!("none")),
        Field::Audit | Field::AuthorizerCalled => Some(json!(false)),
        _ => None,
    }
}

/// An observation of this run or of a saved one. Two are equal when their compared fields are.
#[derive(Clone, Copy)]
pub(crate) enum Observed<'a> {
    Live(&'a Observation),
    Saved(&'a RawValue),
}

impl Observed<'_> {
    /// `body` and `detail` are left out: Envoy's wording changes between releases and decides
    /// nothing. The deciding entry of a hand-written filter takes the place of the policy.
    pub fn compared_fields(self) -> Fields {
        match self {
            Self::Live(live) => with_entry(answer_fields(&live.answer), live.entry.as_deref()),
            Self::Saved(text) => {
                let saved = SavedObservation::parse(text);
                with_entry(saved.answer(), saved.get("entry").and_then(Value::as_str))
            }
        }
    }
}

impl PartialEq for Observed<'_> {
    fn eq(&self, other: &Self) -> bool {
        // Nearly all are identical, and are not taken apart.
        let is_identical = match (self, other) {
            (Self::Live(left), Self::Live(right)) => left == right,
            (Self::Saved(left), Self::Saved(right)) => left.get() == right.get(),
            _ => false,
        };
        is_identical || self.compared_fields() == other.compared_fields()
    }
}

fn with_entry(mut fields: Fields, entry: Option<&str>) -> Fields {
    let policy = fields.iter_mut().find(|(field, _)| *field == Field::Policy);
    if let Some(((_, value), entry)) = policy.zip(entry) {
        *value = json!(format!("`{entry}`"));
    }
    fields
}

/// An observation in a saved result, which may have the fields and words of a later release.
pub(crate) struct SavedObservation(Map<String, Value>);

impl SavedObservation {
    /// Anything but a JSON object has no fields.
    pub fn parse(text: &RawValue) -> Self {
        Self(serde_json::from_str(text.get()).unwrap_or_default())
    }

    /// Null counts as absent.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    /// As [`answer_fields`] gives them, with what a baseline leaves out filled in.
    pub fn answer(&self) -> Fields {
        Field::with_values(|field| {
            let saved = self.get(field.keyword()).filter(|_| field != Field::Hops);
            saved.cloned().or(quiet_value(field)).unwrap_or_default()
        })
    }
}
