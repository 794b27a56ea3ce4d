//! A run cut down to what `compare` reads, for keeping in version control.
//!
//! Each probe and counter has a line of its own, and nothing in it changes from run to run.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use crate::check::{CaseOutcome, RunOutcome};
use crate::model::{ISTIO_VERSION, Observation};
use crate::report::answers;
use crate::report::json::{self, FORMAT, Object};

pub(crate) fn write(run: &RunOutcome, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, r#"{{"format":{FORMAT},"istio":"{ISTIO_VERSION}","runs":[{{"#)?;
    let (envoy, istiod) = (json!(run.programs.envoy), json!(run.programs.istiod));
    write!(out, r#""envoy":{envoy},"istiod":{istiod},"cases":["#)?;
    for (index, outcome) in run.cases.iter().enumerate() {
        write!(out, "{}\n{{\"name\":{}", comma(index), json!(outcome.case.name))?;
        case(outcome, out)?;
    }
    writeln!(out, "\n]}}]}}")
}

fn case(case: &CaseOutcome, out: &mut dyn Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Probe<'a> {
        id: &'a str,
        observed: Option<Object>,
        request: Object,
    }
    let mesh = &case.case.mesh;
    let probes = case.probes().map(|probe| Probe {
        id: &probe.planned.id,
        observed: probe.observed.map(brief),
        request: json::request(mesh, &probe.planned.probe),
    });
    let stats = case.stats.iter().filter(|stat| stat.observed > Some(0)).map(|stat| {
        Object(vec![
            ("workload", json!(mesh[stat.workload].short_name)),
            ("name", json!(stat.name)),
            ("observed", json!(stat.observed)),
        ])
    });
    list("probes", probes, out)?;
    list("stats", stats, out)?;
    write!(out, "}}")
}

fn brief(observed: &Observation) -> Object {
    let mut fields = answers::of_answer(&observed.answer);
    fields.retain(|field| !answers::is_quiet(field));
    let mut object = Object::from(fields);
    object.0.extend(observed.entry.iter().map(|entry| ("entry", json!(entry))));
    object
}

fn list(key: &str, items: impl Iterator<Item: Serialize>, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#","{key}":["#)?;
    for (index, item) in items.enumerate() {
        write!(out, "{}\n ", comma(index))?;
        serde_json::to_writer(&mut *out, &item)?;
    }
    write!(out, "\n]")
}

fn comma(index: usize) -> &'static str {
    if index == 0 { "" } else { "," }
}
