//! Answers and expectations, field by field, as every view shows them.

use serde_json::{Value, json};

use crate::check::Field;
pub(crate) use crate::check::compare::{Fields, answer_fields as of_answer};
use crate::check::compare::{quiet_value, request_value};
use crate::input::case::{Expectation, ExpectedHeader, ExpectedRequest};
use crate::mesh::Mesh;
use crate::model::source::Span;
use crate::model::{
    Answer, Credentials, DryRun, Hop, Keyword, Layer, RuleRef, Simulated, Token, TokenState,
    Verdict,
};

/// Whether the field only says that nothing of its kind happened.
pub(crate) fn is_quiet((field, value): &(Field, Value)) -> bool {
    quiet_value(*field).is_some_and(|quiet| quiet == *value)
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
    let has = |fields: &Fields, field: &Field| fields.iter().any(|(present, _)| present == field);
    let lacks = |field: &&Field| !has(own, field) && peers.iter().any(|peer| has(peer, field));
    let absent = Field::ALL.iter().filter(lacks).map(|field| (*field, json!("none")));
    spell(&own.iter().filter(telling).cloned().chain(absent).collect::<Vec<_>>())
}

pub(crate) fn of_expectation(expected: &Expectation) -> Fields {
    Field::with_values(|field| match field {
        Field::Verdict => json!(expected.verdict.map(|verdict| verdict.to_string())),
        Field::Status => json!(expected.status),
        Field::GrpcStatus => json!(expected.grpc_status),
        Field::Policy => {
            json!(expected.policy.as_ref().map(|policy| policy.as_deref().unwrap_or("none")))
        }
        Field::Rule => json!(expected.rule),
        Field::DryRun => json!(expected.dry_run),
        Field::Audit => json!(expected.audit),
        Field::AuthorizerCalled => json!(expected.authorizer_called),
        Field::At => json!(expected.at),
        Field::Reaches => json!(expected.reaches.as_ref().map(|reaches| &reaches.written)),
        Field::Received => expected.received.as_ref().map_or(
            Value::Null,
            |ExpectedRequest { path, host, headers }| {
                let headers = headers.iter().map(|(name, wanted)| match wanted {
                    ExpectedHeader::Is(value) => {
                        (&**name, json!(Credentials::default().masked_value(name, value)))
                    }
                    ExpectedHeader::Present(present) => (&**name, json!({"present": present})),
                });
                request_value(path.as_deref(), host.as_deref(), headers)
            },
        ),
        Field::Simulated | Field::Hops | Field::Obstacle => Value::Null,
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
    if let Some((name, arrival)) = answer
        .reaches
        .as_ref()
        .zip(answer.arrival.as_ref())
        .filter(|_| shown.contains(&Field::Reaches))
    {
        fields.retain(|(field, _)| *field != Field::Reaches);
        fields.push((Field::Reaches, json!(format!("{name}:{}", arrival.port))));
    }
    if shown.contains(&Field::Obstacle) {
        fields.push((Field::Obstacle, json!(answer.obstacle)));
    }
    if shown.contains(&Field::Hops) {
        let hop = |hop: &Hop| {
            let rewrote = rewrote(hop)
                .as_object()
                .into_iter()
                .flatten()
                .map(|(_, to)| format!(">{}", bare(to)))
                .collect::<String>();
            format!("{}:{}{rewrote}", hop.workload, hop.port)
        };
        let hops: Vec<_> = answer.hops.iter().map(hop).collect();
        fields.push((Field::Hops, json!(hops.join(","))));
    }
    spell(&fields)
}

/// What a hop's route rewrote.
pub(crate) fn rewrote(Hop { rewrote, .. }: &Hop) -> Value {
    request_value(rewrote.path.as_deref(), rewrote.host.as_deref(), std::iter::empty())
}

/// Where a rule is written.
pub(crate) fn rule_span<'m>(mesh: &'m Mesh, rule: &RuleRef) -> Option<&'m Span> {
    let policy = mesh.policies.iter().find(|policy| policy.meta.id == rule.policy)?;
    policy.rules.get(rule.index).map(|rule| &rule.span)
}

/// A probe's prediction in brief, or why it has none.
pub(crate) fn prediction(probe: &crate::check::ProbeOutcome, shown: &[Field]) -> String {
    let missing = || "none: istiod applies something that is not modelled".into();
    probe.predicted.map_or_else(missing, |answer| in_brief(answer, shown))
}

/// `NAME: CLAIMS`, with its state unless it is valid.
pub(crate) fn token(token: &Token) -> String {
    let state =
        if token.state == TokenState::Valid { String::new() } else { format!(", {}", token.state) };
    format!("{}: {}{state}", token.name, Value::from(token.claims.clone()))
}

/// What decided, if it was a layer with no Envoy.
pub(crate) fn simulated_decider(mesh: &Mesh, answer: &Answer) -> Option<String> {
    let Simulated { layer, policy } = answer.simulated.as_ref()?;
    let metas: Vec<_> = match layer {
        Layer::NetworkPolicy => {
            mesh.network_policies.all.iter().map(|policy| &policy.meta).collect()
        }
        Layer::Ztunnel => mesh.policies.iter().map(|policy| &policy.meta).collect(),
    };
    let written = metas.into_iter().find(|meta| Some(&meta.id) == policy.as_ref());
    let what = match (layer, written, policy) {
        (Layer::NetworkPolicy, Some(meta), _) => {
            format!("no rule of {} ({}) admits it", meta.id, meta.span)
        }
        (_, Some(meta), _) => format!("{} ({}) matches", meta.id, meta.span),
        (_, None, Some(_)) => "mTLS is STRICT, and the connection is plaintext".into(),
        _ if answer.verdict == Verdict::Deny => "no ALLOW rule that it has matches".into(),
        _ if answer.verdict == Verdict::Refused => "the connection is not accepted".into(),
        _ => "no policy stops it".into(),
    };
    let earlier = answer
        .rule
        .as_ref()
        .and_then(|rule| Some(format!("by {rule} ({}); ", rule_span(mesh, rule)?)));
    let at = answer.at.as_ref().or(answer.reaches.as_ref())?;
    Some(format!("{}{layer} at {at}, simulated: {what}", earlier.unwrap_or_default()))
}
