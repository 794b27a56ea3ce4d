//! The JSON of `run`, `explain` and `fuzz`. It is streamed: a case may have millions of probes.

use std::io::{self, Write};
use std::sync::Arc;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Map, Value, json};

use super::notes::JsonNotes;
use super::{Coverage, Report, answers, differences};
use crate::check::{CaseOutcome, ProbeOutcome, RunOutcome, Status};
use crate::mesh::Mesh;
use crate::model::{
    Answer, EnvoyInfo, Hop, ISTIO_VERSION, IstiodInfo, Keyword, Observation, Probe, Programs, Token,
};
use crate::plan;

/// The version of every JSON document that a command prints or saves.
pub(crate) const FORMAT: u32 = 1;

/// The first fields of a document whose answers come from one testbed.
#[derive(serde::Serialize)]
pub(crate) struct Head<'a> {
    format: u32,
    istio: String,
    envoy: Option<&'a EnvoyInfo>,
    istiod: Option<&'a IstiodInfo>,
}

impl<'a> Head<'a> {
    pub fn of(programs: &'a Programs) -> Self {
        let (envoy, istiod) = (programs.envoy.as_ref(), programs.istiod.as_ref());
        Self { format: FORMAT, istio: ISTIO_VERSION.to_string(), envoy, istiod }
    }
}

/// An object whose fields keep their order.
pub(crate) struct Object(pub Vec<(&'static str, Value)>);

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl From<answers::Fields> for Object {
    fn from(fields: answers::Fields) -> Self {
        Self(fields.into_iter().map(|(field, value)| (field.keyword(), value)).collect())
    }
}

/// A list that is made as it is written.
pub(crate) struct Lazy<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Lazy<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// Writes the report, with `extra` as further top-level fields.
pub(crate) fn write(
    report: &Report,
    extra: &[(&str, Value)],
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut serializer = serde_json::Serializer::new(&mut *out);
    let mut top = serializer.serialize_map(None)?;
    top.serialize_entry("format", &FORMAT)?;
    top.serialize_entry("ok", &(report.status() == Status::Passed))?;
    top.serialize_entry("istio", &ISTIO_VERSION.to_string())?;
    top.serialize_entry("runs", &Lazy(report.runs.iter().map(run)))?;
    if let Some(found) = &report.differences {
        top.serialize_entry("differences", &differences::json(report, found))?;
    }
    if !report.errors.is_empty() {
        let errors = report.errors.iter().map(|error| {
            let (file, line) = error.span.as_ref().map(|at| (&at.file.name, at.line)).unzip();
            json!({"message": error.message, "file": file, "line": line, "help": error.help})
        });
        top.serialize_entry("errors", &Lazy(errors))?;
    }
    if let Some(found) = &report.coverage {
        top.serialize_entry("coverage", &coverage(found))?;
    }
    for (key, value) in extra {
        top.serialize_entry(key, value)?;
    }
    top.serialize_entry("timing", &json!({"seconds": report.elapsed.as_secs_f64()}))?;
    top.end()?;
    writeln!(out)
}

/// The request keys that reproduce a probe; for HTTP, always with the method and the path.
pub(crate) fn request(mesh: &Mesh, probe: &Probe) -> Object {
    let mut keys = plan::masked_keys(mesh, probe);
    if probe.protocol.is_http() {
        keys.retain(|(key, _)| !matches!(*key, "method" | "path"));
        let path = mesh.credentials.masked_path(&probe.path);
        let after = keys.iter().take_while(|(key, _)| matches!(*key, "from" | "to")).count();
        keys.splice(after..after, [("method", json!(probe.method)), ("path", json!(path))]);
    }
    Object(keys)
}

/// The claims and the state of each token, by its name.
pub(crate) fn tokens(tokens: &[Arc<Token>]) -> Map<String, Value> {
    let entry = |token: &Arc<Token>| {
        (token.name.to_string(), json!({"claims": token.claims, "state": token.state}))
    };
    tokens.iter().map(entry).collect()
}

pub(crate) fn answer(answer: &Answer) -> Object {
    let hop = |hop: &Hop| json!({"workload": hop.workload, "port": hop.port, "rewrote": answers::rewrote(hop)});
    let mut object = Object::from(answers::of_answer(answer));
    object.0.push(("hops", answer.hops.iter().map(hop).collect()));
    object
}

pub(crate) fn observation(observed: &Observation) -> Object {
    let mut object = answer(&observed.answer);
    let texts =
        [("body", &observed.body), ("detail", &observed.detail), ("entry", &observed.entry)];
    object.0.extend(texts.into_iter().filter_map(|(key, text)| Some((key, json!(text.as_ref()?)))));
    object
}

fn run(run: &RunOutcome) -> impl Serialize {
    #[derive(serde::Serialize)]
    struct Run<E, I, C> {
        envoy: E,
        istiod: I,
        cases: C,
    }
    Run {
        envoy: &run.programs.envoy,
        istiod: &run.programs.istiod,
        cases: Lazy(run.cases.iter().map(case)),
    }
}

fn case(case: &CaseOutcome) -> impl Serialize {
    #[derive(serde::Serialize)]
    struct Case<'a, P, S> {
        name: &'a str,
        description: Option<&'a str>,
        ok: bool,
        #[serde(flatten)]
        notes: JsonNotes<'a>,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        hints: &'a [String],
        error: Option<&'a crate::model::Fault>,
        probes: P,
        stats: S,
    }
    let (prepared, mesh) = (&case.case, &case.case.mesh);
    let stats = case.stats.iter().map(|stat| {
        Object(vec![
            ("workload", json!(mesh[stat.workload].short_name)),
            ("name", json!(stat.name)),
            ("expected", json!(stat.expected)),
            ("predicted", json!(stat.predicted)),
            ("observed", json!(stat.observed)),
        ])
    });
    Case {
        name: &prepared.name,
        description: prepared.description.as_deref(),
        ok: case.passed(),
        notes: prepared.notes().collect(),
        hints: &case.hints,
        error: case.error.as_ref(),
        probes: Lazy(case.probes().map(|outcome| probe(mesh, outcome))),
        stats: Lazy(stats),
    }
}

fn probe<'a>(mesh: &Mesh, outcome: ProbeOutcome<'a>) -> impl Serialize + use<'a> {
    #[derive(serde::Serialize)]
    struct Probe<'a> {
        id: &'a str,
        ok: bool,
        request: Object,
        expected: Option<Object>,
        predicted: Option<Object>,
        observed: Option<Object>,
        #[serde(rename = "notBlocked", skip_serializing_if = "Option::is_none")]
        not_blocked: Option<String>,
        error: Option<&'a crate::model::Fault>,
    }
    Probe {
        id: &outcome.planned.id,
        ok: outcome.passed(),
        request: request(mesh, &outcome.planned.probe),
        expected: outcome.expected.map(|expected| answers::of_expectation(expected).into()),
        predicted: outcome.predicted.map(answer),
        observed: outcome.observed.map(observation),
        not_blocked: outcome.not_blocked().map(|reason| reason.to_string()),
        error: outcome.error,
    }
}

fn coverage(coverage: &Coverage) -> Value {
    let unmatched = coverage.unmatched.iter().map(|(rule, at)| {
        json!({"policy": rule.policy, "rule": rule.index, "file": at.file.name, "line": at.line})
    });
    let untaken = coverage.untaken.iter().map(|origin| {
        let (object, at) = (&origin.object, &origin.span);
        json!({"kind": object.kind, "route": object.meta.id, "rule": origin.index, "file": at.file.name, "line": at.line})
    });
    let mut all = json!({"rules": coverage.rules, "unmatched": unmatched.collect::<Vec<_>>()});
    if coverage.route_rules > 0 {
        all["routes"] =
            json!({"rules": coverage.route_rules, "unmatched": untaken.collect::<Vec<_>>()});
    }
    all
}
