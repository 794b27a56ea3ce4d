//! What a step shows before its questions.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::questions;
use crate::check::{CaseOutcome, ProbeOutcome};
use crate::commands::translate;
use crate::input::yaml::emit;
use crate::mesh::Mesh;
use crate::model::Credentials;
use crate::model::proxy_config::each_message;
use crate::model::source::{Diagnostic, SourceFile, Span, Spanned};
use crate::xds::builtin;

const LEFT_OUT: &str = "# left out: it may contain a secret\n";

/// A line's text, and its number from 1.
type Line<'t> = (&'t str, u32);

/// The documents of a case file, but for the case itself.
pub(super) fn objects(file: &Arc<SourceFile>) -> String {
    let lines = Vec::from_iter(file.lines());
    let is_case = |document: &[Line]| {
        let has = |key: &str| document.iter().any(|(text, _)| text.contains(key));
        document.iter().any(|(text, _)| text.starts_with("requests")) || !has("apiVersion")
    };
    let documents = lines.split(|(text, _)| *text == "---" || text.starts_with("--- "));
    let objects = documents.filter(|document| !is_case(document));
    Vec::from_iter(objects.map(|object| without_secrets(file, object))).join("---\n")
}

/// The file that the learner wrote, or its model.
pub(super) fn edited(file: &Arc<SourceFile>) -> String {
    without_secrets(file, &Vec::from_iter(file.lines()))
}

/// One comment stands for each run of lines that may contain a secret.
fn without_secrets(file: &Arc<SourceFile>, lines: &[Line]) -> String {
    let mut shown = String::new();
    for &(text, line) in lines {
        let span = Span { file: file.clone(), line, column: 1, width: 1 };
        if !span.may_show_secret_as_indented() {
            shown.extend([text, "\n"]);
        } else if !shown.ends_with(LEFT_OUT) {
            shown.extend([&text[..text.len() - text.trim_start().len()], LEFT_OUT]);
        }
    }
    shown
}

/// The authorization filters of one chain, as they stand in a config dump.
pub(super) fn filters(mesh: &Mesh, to: &Spanned<String>) -> Result<String, Diagnostic> {
    let (workload, protocol) = translate::chain_of(mesh, to, None)
        .map_err(|error| Diagnostic { span: Some(to.span.clone()), ..error })?;
    let filters = builtin::authorization(mesh, workload, protocol);
    let mut filters = Value::from_iter(filters.into_iter().map(|filter| filter.json));
    each_message(&mut filters, &mut |message| mask_header(message, &mesh.credentials));
    Ok(emit::block(&filters))
}

/// Masks the value of a matcher on a header that carries a credential.
fn mask_header(message: &mut Map<String, Value>, credentials: &Credentials) {
    if let Some(header) = message.get_mut("header")
        && let Some(name) = header["name"].as_str().map(String::from)
        && let Some(Value::Object(matcher)) = header.get_mut("stringMatch")
    {
        for value in matcher.values_mut() {
            if let Value::String(text) = value {
                *text = credentials.masked_value(&name, text).into_owned();
            }
        }
    }
}

/// Each request with the status and the reason that Envoy logged.
pub(super) fn log(outcome: &CaseOutcome) -> String {
    let line = |probe: ProbeOutcome| {
        let observed = probe.observed?;
        let request = questions::request(&outcome.case.mesh, &probe.planned.probe);
        let status = observed.answer.status.map_or("-".into(), |status| status.to_string());
        Some(format!("{request}  {status} {}\n", observed.detail.as_deref().unwrap_or("-")))
    };
    outcome.probes().filter_map(line).collect()
}
