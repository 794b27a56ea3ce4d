//! What the binary makes of case files, manifests and config dumps.

mod case;
mod dumps;
mod files;
mod keywords;
mod kubectl;
mod limits;
mod manifests;
mod mesh_file;
mod requests;
mod unrendered;

use serde_json::Value;

use crate::support::{Ran, Sandbox};

/// Stands in a test's text where the error must point.
const MARK: char = '»';

fn predict(case: &str) -> Ran {
    Sandbox::new().run_with_input("run - --predict-only --format json", case)
}

/// The report of the one case of a run whose input is usable.
#[track_caller]
fn report(ran: Ran) -> Value {
    ran.predicts().json()["runs"][0]["cases"][0].take()
}

/// One field of every probe, as text.
fn column(report: &Value, pointer: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let probes = report["probes"].as_array().unwrap().iter();
    probes.map(|probe| probe.pointer(pointer).map(text).unwrap_or_default()).collect()
}

/// Asserts that `case` is unusable, with `words` in a message that points at the mark.
#[track_caller]
fn assert_refused(case: &str, words: &str) {
    let (before, _) = case.split_once(MARK).unwrap();
    let lines: Vec<_> = before.split('\n').collect();
    let place = format!("<stdin>:{}:{}", lines.len(), lines[lines.len() - 1].chars().count() + 1);
    predict(&case.replace(MARK, "")).exits(2).logs(words).logs(&format!("{place}\n"));
}

/// A policy document, to follow a case or another object.
fn policy(name: &str, spec: &str) -> String {
    object("security.istio.io/v1 AuthorizationPolicy", &format!("name: {name}"), spec)
}

/// `kind` is `API-VERSION KIND`.
fn object(kind: &str, metadata: &str, spec: &str) -> String {
    let (version, kind) = kind.split_once(' ').unwrap();
    format!(
        "\n---\napiVersion: {version}\nkind: {kind}\nmetadata: {{{metadata}}}\nspec: {{{spec}}}\n"
    )
}
