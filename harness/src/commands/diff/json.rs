//! The JSON of `diff`.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Change, Diff, Direction, Group, ProbeRun};
use crate::model::{Fault, Text};
use crate::report::answers::rule_span;
use crate::report::json::{self, Head, Object};
use crate::report::notes::JsonNotes;

#[derive(Serialize)]
pub(crate) struct Document<'a> {
    #[serde(flatten)]
    head: Head<'a>,
    /// Where versions are compared, the old one's `envoy` and `istiod`.
    #[serde(skip_serializing_if = "Option::is_none")]
    old: Option<Value>,
    exhaustive: bool,
    /// Why it is not.
    sampled: Vec<String>,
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
    from: &'a str,
    when: &'a str,
    /// Only where versions are compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<Option<&'a str>>,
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
    let of_group =
        |group: &'a Group| group.changes.iter().map(move |change| entry(diff, group, change));
    Document {
        head: Head::of(&diff.programs),
        old: diff.across.as_ref().map(|(old, _)| json!({"envoy": old.envoy, "istiod": old.istiod})),
        exhaustive: diff.is_exhaustive(),
        sampled: diff.gaps.sentences().collect(),
        changes: diff.groups.iter().flat_map(of_group).collect(),
        tokens: json::tokens(&diff.tokens),
        notes: diff.notes.iter().collect(),
    }
}

fn entry<'a>(diff: &Diff, group: &Group, change: &'a Change) -> Entry<'a> {
    let actual = |side: usize| {
        let run = change.sides[side].as_ref()?;
        let (mut object, answer) = match &run.observed {
            None => (json::answer(&run.predicted), &run.predicted),
            Some(observed) => observed
                .as_ref()
                .ok()
                .map(|observation| (json::observation(observation), &observation.answer))?,
        };
        if let Some(at) = answer.rule.as_ref().and_then(|rule| rule_span(diff.meshes[side], rule)) {
            object.0.extend([("file", json!(at.file.name)), ("line", json!(at.line))]);
        }
        Some(object)
    };
    let predicted = |run: &Option<ProbeRun>| run.as_ref().map(|run| json::answer(&run.predicted));
    let [old, new] = &change.sides;
    let confirmed = change.is_confirmed();
    Entry {
        case: diff.name_of(group.workload),
        id: &change.id,
        direction: group.verdicts.direction(),
        from: &change.from,
        when: &change.when,
        cause: diff.across.as_ref().map(|_| change.cause),
        request: change.newest_probe().map(|(side, probe)| json::request(diff.meshes[side], probe)),
        old: actual(0),
        new: actual(1),
        confirmed,
        predicted: (confirmed == Some(false))
            .then(|| Predicted { old: predicted(old), new: predicted(new) }),
        error: change.fault(),
    }
}
