//! The JSON of `diff`.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Change, Diff, Direction, Group, ProbeRun};
use crate::model::{EnvoyInfo, Fault, ISTIO_VERSION, Text};
use crate::report::answers::rule_span;
use crate::report::json::{self, FORMAT, Object};
use crate::report::notes::JsonNotes;

#[derive(Serialize)]
pub(crate) struct Document<'a> {
    format: u32,
    istio: &'static str,
    envoy: Option<&'a EnvoyInfo>,
    exhaustive: bool,
    /// Why it is not.
    sampled: &'a [String],
    changes: Vec<Entry<'a>>,
    tokens: Map<String, Value>,
    #[serde(flatten)]
    notes: JsonNotes<'a>,
}

#[derive(Serialize)]
struct Entry<'a> {
    case: Text,
    id: &'a str,
    direction: Direction,
    request: Option<Object>,
    old: Option<Object>,
    new: Option<Object>,
    confirmed: Option<bool>,
    /// Only where Envoy did otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    predicted: Option<Predicted>,
    error: Option<&'a Fault>,
}

#[derive(Serialize)]
struct Predicted {
    old: Option<Object>,
    new: Option<Object>,
}

pub(crate) fn document<'a>(diff: &'a Diff) -> Document<'a> {
    let of_group = |group: &'a Group| group.changes.iter().map(move |it| entry(diff, group, it));
    let tokens = diff.tokens.iter();
    Document {
        format: FORMAT,
        istio: ISTIO_VERSION,
        envoy: diff.envoy.as_ref(),
        exhaustive: diff.is_exhaustive(),
        sampled: &diff.doubts,
        changes: diff.groups.iter().flat_map(of_group).collect(),
        tokens: tokens
            .map(|it| (it.name.to_string(), json!({"claims": it.claims, "state": it.state})))
            .collect(),
        notes: diff.notes.iter().collect(),
    }
}

fn entry<'a>(diff: &Diff, group: &Group, change: &'a Change) -> Entry<'a> {
    let actual = |side: usize| {
        let trial = change.sides[side].as_ref()?;
        let (mut object, answer) = match &trial.observed {
            None => (json::answer(&trial.predicted), &trial.predicted),
            Some(observed) => {
                observed.as_ref().ok().map(|it| (json::observation(it), &it.answer))?
            }
        };
        if let Some(at) = answer.rule.as_ref().and_then(|it| rule_span(diff.meshes[side], it)) {
            object.0.extend([("file", json!(at.file.name)), ("line", json!(at.line))]);
        }
        Some(object)
    };
    let predicted = |trial: &Option<ProbeRun>| trial.as_ref().map(|it| json::answer(&it.predicted));
    let [old, new] = &change.sides;
    let confirmed = change.is_confirmed();
    Entry {
        case: diff.label(group.workload),
        id: &change.id,
        direction: group.shift.direction(),
        request: change.spelling().map(|(side, probe)| json::request(diff.meshes[side], probe)),
        old: actual(0),
        new: actual(1),
        confirmed,
        predicted: (confirmed == Some(false))
            .then(|| Predicted { old: predicted(old), new: predicted(new) }),
        error: change.fault(),
    }
}
