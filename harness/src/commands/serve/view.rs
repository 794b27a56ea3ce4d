//! What `serve` prints, for a terminal and as JSON.

use serde_json::{Value, json};

use super::{Event, Ready, ServedPort};
use crate::mesh::Mesh;
use crate::model::source::printable;
use crate::model::{ISTIO_VERSION, Observation, Text, Verdict};
use crate::report::answers::{in_brief, rule_span};
use crate::report::json::{FORMAT, observation};
use crate::report::notes::{self, JsonNotes};
use crate::report::style::{BAD, GOOD, QUIET, STRONG, WARN, columns, count, paint};
use crate::report::text::versions;
use crate::runtime::observe::LiveRequest;

pub(crate) fn text(mesh: &Mesh, event: &Event) -> String {
    match event {
        Event::Ready(ready) => greeting(mesh, ready),
        Event::Request(port, live) => verdict(mesh, port, live),
    }
}

fn greeting(mesh: &Mesh, ready: &Ready) -> String {
    let remark = |text: String| paint(QUIET, format!("# {}", printable(&text)));
    let mut lines = vec![versions(ready.programs)];
    for example in &ready.examples {
        let role = if example.as_sidecar { ", with the mTLS of the caller's sidecar" } else { "" };
        lines.extend([remark(format!("{}{role}", example.id)), example.command.clone()]);
    }
    if ready.left_out > 0 {
        let more = count(ready.left_out, "more probe");
        lines.push(remark(format!("and {more}; choose among them with --filter")));
    }
    lines.push(String::new());
    lines.extend(notes::lines(&mesh.notes));
    let folder = ready.folder.path.to_string_lossy();
    lines.push(format!("Certificates, tokens and Envoy's config are in {}", printable(&folder)));
    lines.push(paint(STRONG, "Ready. Send requests from another terminal; Ctrl-C stops."));
    lines.join("\n") + "\n\n"
}

/// The caller: the sidecar's workload, or else the principal that its certificate proved.
fn caller<'a>(port: &'a ServedPort, live: &'a LiveRequest) -> Option<&'a str> {
    let peer = live.request.peer.as_deref().map(|uri| uri.trim_start_matches("spiffe://"));
    port.from.as_deref().or(peer)
}

fn masked_path(mesh: &Mesh, live: &LiveRequest) -> Option<Text> {
    Some(mesh.credentials.masked_path(live.request.path.as_ref()?).into())
}

fn verdict(mesh: &Mesh, port: &ServedPort, live: &LiveRequest) -> String {
    let from = caller(port, live).unwrap_or("(no identity)");
    let via = port.via.iter().map(|via| format!("via={via}"));
    let path = masked_path(mesh, live);
    let request = live.request.method.iter().chain(&path);
    let words = [format!("{from} -> {}", port.to)].into_iter().chain(via);
    let title = words.chain(request.map(|part| part.to_string())).collect::<Vec<_>>().join(" ");

    let mut rows = Vec::new();
    let label = match &live.observation {
        Ok(observed) => {
            rows.push(["observed".into(), in_brief(&observed.answer, &[])]);
            rows.extend(reason(mesh, observed).map(|reason| ["decided by".into(), reason]));
            let verdict = observed.answer.verdict;
            paint(if verdict == Verdict::Allow { GOOD } else { BAD }, verdict)
        }
        Err(fault) => {
            rows.push(["error".into(), fault.message.clone()]);
            paint(WARN, "no verdict")
        }
    };
    rows.extend(live.rises.iter().map(|((workload, name), rise)| {
        ["counter".into(), format!("{} {name} +{rise}", mesh[*workload].short_name)]
    }));
    let body: String = columns(rows).iter().map(|line| format!("  {line}\n")).collect();
    format!("{label}  {}\n{body}", printable(&title))
}

fn reason(mesh: &Mesh, observed: &Observation) -> Option<String> {
    if observed.answer.simulated.is_some() {
        return crate::report::answers::simulated_decider(mesh, &observed.answer);
    }
    Some(match (&observed.entry, &observed.answer.rule, observed.answer.verdict) {
        (Some(entry), ..) => format!("the filter entry `{entry}`"),
        (_, Some(rule), _) => match rule_span(mesh, rule) {
            Some(span) => format!("{rule}  ({span})"),
            None => rule.to_string(),
        },
        (.., Verdict::Deny) => "no ALLOW rule matched".into(),
        (.., Verdict::Allow) => "no DENY rule matched, and no ALLOW policy applies".into(),
        _ => format!("Envoy: {}", observed.detail.as_ref()?),
    })
}

pub(crate) fn json(mesh: &Mesh, event: &Event) -> Value {
    match event {
        Event::Ready(ready) => {
            let JsonNotes { assumptions, ignored } = mesh.notes.iter().collect();
            let commands = (ready.examples.iter())
                .map(|example| json!({"id": example.id, "port": example.port, "command": example.command}));
            json!({
                "format": FORMAT,
                "event": "ready",
                "envoy": ready.programs.envoy,
            "istiod": ready.programs.istiod,
                "istio": ISTIO_VERSION.to_string(),
                "out": ready.folder.path.to_string_lossy(),
                "commands": Value::from_iter(commands),
                "leftOut": ready.left_out,
                "assumptions": assumptions,
                "ignored": ignored,
            })
        }
        Event::Request(port, live) => {
            let stats = live.rises.iter().map(|((workload, name), rise)| {
                json!({"workload": mesh[*workload].short_name, "name": name, "change": rise})
            });
            json!({
                "format": FORMAT,
                "event": "request",
                "request": {
                    "from": caller(port, live),
                    "to": port.to,
                    "via": port.via,
                    "method": live.request.method,
                    "path": masked_path(mesh, live),
                },
                "observed": live.observation.as_ref().ok().map(observation),
                "error": live.observation.as_ref().err(),
                "stats": Value::from_iter(stats),
            })
        }
    }
}
