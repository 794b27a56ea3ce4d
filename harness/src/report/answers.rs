//! Answers and expectations, field by field, as every view shows them.

use serde_json::{Value, json};

use crate::check::Field;
use crate::input::case::Expectation;
use crate::mesh::Mesh;
use crate::model::source::Span;
use crate::model::{Answer, DryRun, Keyword, Observation, RuleRef, Verdict};

/// The fields that have a value, in order.
pub(crate) type Fields = Vec<(Field, Value)>;

fn fields(value: impl Fn(Field) -> Value) -> Fields {
    let all = Field::ALL.iter().map(|field| (*field, value(*field)));
    all.filter(|(_, value)| !value.is_null()).collect()
}

pub(crate) fn of_answer(answer: &Answer) -> Fields {
    let rule = answer.rule.as_ref();
    fields(|field| match field {
        Field::Verdict => json!(answer.verdict),
        Field::Status => json!(answer.status),
        Field::GrpcStatus => json!(answer.grpc_status),
        Field::Policy => json!(rule.map_or("none", |rule| &rule.policy)),
        Field::Rule => json!(rule.map(|rule| rule.index)),
        Field::DryRun => json!(answer.dry_run),
        Field::Audit => json!(answer.audit),
        Field::AuthorizerCalled => json!(answer.authorizer_called),
        Field::At => json!(answer.at),
        // For any other verdict it is `to`, or nothing.
        Field::Reaches => {
            json!(answer.reaches.as_ref().filter(|_| answer.verdict == Verdict::NoRoute))
        }
        Field::Hops => Value::Null,
    })
}

/// What counts when two observations are compared.
pub(crate) fn of_observation(observed: &Observation) -> Fields {
    with_entry(of_answer(&observed.answer), observed.entry.as_deref())
}

/// A hand-written filter's deciding entry, if there is one, takes the place of the policy.
pub(crate) fn with_entry(mut fields: Fields, entry: Option<&str>) -> Fields {
    let policy = fields.iter_mut().find(|(field, _)| *field == Field::Policy);
    if let Some(((_, value), entry)) = policy.zip(entry) {
        *value = json!(format!("`{entry}`"));
    }
    fields
}

/// Whether the field only says that nothing of its kind happened.
pub(crate) fn is_quiet((field, value): &(Field, Value)) -> bool {
    quiet_value(*field).is_some_and(|quiet| quiet == *value)
}

/// The value of a field that every answer has, when nothing of its kind happened.
pub(crate) fn quiet_value(field: Field) -> Option<Value> {
    match field {
        Field::Policy | Field::DryRun => Some(json!("none")),
        Field::Audit | Field::AuthorizerCalled => Some(json!(false)),
        _ => None,
    }
}

/// `own` in as few words as tell it from the `others`. A verdict that none of them shares needs
/// only its policy, since the status and the rest follow from it.
pub(crate) fn contrast<'a>(own: &Fields, others: impl IntoIterator<Item = &'a Fields>) -> String {
    let (peers, rivals): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|other| other.first() == own.first());
    let telling = |pair: &&(Field, Value)| {
        pair.0 == Field::Verdict
            || peers.iter().any(|peer| !peer.contains(pair))
            || (pair.0 == Field::Policy && !rivals.is_empty() && !is_quiet(pair))
    };
    let has = |fields: &Fields, field: &Field| fields.iter().any(|(it, _)| it == field);
    let lacks = |field: &&Field| !has(own, field) && peers.iter().any(|peer| has(peer, field));
    let absent = Field::ALL.iter().filter(lacks).map(|field| (*field, json!("none")));
    spell(&own.iter().filter(telling).cloned().chain(absent).collect::<Vec<_>>())
}

pub(crate) fn of_expectation(expected: &Expectation) -> Fields {
    fields(|field| match field {
        Field::Verdict => json!(expected.verdict.map(|verdict| verdict.to_string())),
        Field::Status => json!(expected.status),
        Field::GrpcStatus => json!(expected.grpc_status),
        Field::Policy => json!(expected.policy.as_ref().map(|it| it.as_deref().unwrap_or("none"))),
        Field::Rule => json!(expected.rule),
        Field::DryRun => json!(expected.dry_run),
        Field::Audit => json!(expected.audit),
        Field::AuthorizerCalled => json!(expected.authorizer_called),
        Field::At => json!(expected.at),
        Field::Reaches | Field::Hops => Value::Null,
    })
}

/// A JSON value as a person would write it: a string without its quotes.
pub(crate) fn bare(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// `deny status=403 policy=shop/no-writes rule=0`. Not yet safe for a terminal.
pub(crate) fn spell(fields: &[(Field, Value)]) -> String {
    let word = |(field, value): &(Field, Value)| match field {
        Field::Verdict => bare(value),
        _ => format!("{field}={}", bare(value)),
    };
    fields.iter().map(word).collect::<Vec<_>>().join(" ")
}

/// The answer without the fields that say nothing happened, unless they are among `shown`.
pub(crate) fn in_brief(answer: &Answer, shown: &[Field]) -> String {
    let mut fields = of_answer(answer);
    fields.retain(|(field, _)| {
        shown.contains(field)
            || match field {
                Field::DryRun => answer.dry_run != DryRun::None,
                Field::Audit => answer.audit,
                Field::AuthorizerCalled => answer.authorizer_called,
                _ => true,
            }
    });
    if shown.contains(&Field::Hops) {
        let hops: Vec<_> =
            answer.hops.iter().map(|hop| format!("{}:{}", hop.workload, hop.port)).collect();
        fields.push((Field::Hops, json!(hops.join(","))));
    }
    spell(&fields)
}

/// Where a rule is written.
pub(crate) fn rule_span<'m>(mesh: &'m Mesh, rule: &RuleRef) -> Option<&'m Span> {
    let policy = mesh.policies.iter().find(|policy| policy.meta.id == rule.policy)?;
    policy.rules.get(rule.index).map(|rule| &rule.span)
}
