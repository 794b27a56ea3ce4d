//! What a step shows before its questions.

use std::sync::Arc;

use serde_json::Value;

use super::questions;
use crate::check::{CaseOutcome, ProbeOutcome};
use crate::commands::translate;
use crate::input::yaml::emit;
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, SourceFile, Span, Spanned};
use crate::xds::builtin;

/// The documents of a case file, but for the case itself and any that may contain a secret.
pub(super) fn objects(file: &Arc<SourceFile>) -> String {
    let lines = Vec::from_iter(file.text.lines().zip(1..));
    let is_safe =
        |line| Span { file: file.clone(), line, column: 1, width: 1 }.line_to_show().is_some();
    let is_case = |document: &[(&str, u32)]| {
        let has = |key: &str| document.iter().any(|(text, _)| text.contains(key));
        document.iter().any(|(text, _)| text.starts_with("requests")) || !has("apiVersion")
    };
    let shown = |document: &[(&str, u32)]| {
        let safe = document.iter().filter(|(_, line)| is_safe(*line));
        safe.map(|(text, _)| format!("{text}\n")).collect::<String>()
    };
    let documents = lines.split(|(text, _)| *text == "---" || text.starts_with("--- "));
    let objects = documents.filter(|document| !is_case(document)).map(shown);
    Vec::from_iter(objects.filter(|text| !text.is_empty())).join("---\n")
}

/// The authorization filters of one chain, as they stand in a config dump.
pub(super) fn filters(mesh: &Mesh, to: &Spanned<String>) -> Result<String, Diagnostic> {
    let (workload, protocol) = translate::chain_of(mesh, to, None)
        .map_err(|error| Diagnostic { span: Some(to.span.clone()), ..error })?;
    let filters = builtin::authorization(mesh, workload, protocol);
    Ok(emit::block(&Value::from_iter(filters.into_iter().map(|filter| filter.json))))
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
