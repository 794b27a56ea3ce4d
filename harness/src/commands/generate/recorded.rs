//! The expectations that an earlier `generate --record` wrote, which a later one must keep.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::Suite;
use crate::analysis::pick::Section;
use crate::check::{CaseOutcome, PreparedCase, ProbeOutcome};
use crate::commands::destination::refusal;
use crate::model::source::Diagnostic;
use crate::model::{Probe, Token};
use crate::plan;
use crate::report::answers;

const START_AFRESH: &str = "`--force` drops what was recorded";

/// The `tokens` and `requests` of a generated case that has expectations.
pub(super) struct Recording(String);

/// The recorded requests, read against today's manifests.
pub(super) struct KeptRequests {
    earlier: PreparedCase,
    /// For each of its probes, the position of the same request in the new case.
    positions: Vec<usize>,
}

/// A recorded expectation that Envoy no longer meets.
#[derive(serde::Serialize)]
pub(super) struct ChangedAnswer {
    pub id: String,
    pub recorded: String,
    pub now: String,
}

impl Recording {
    /// `case` is unedited, so it has one request a line, and those come last.
    pub fn of(case: &str) -> Option<Self> {
        let start = case.find("\ntokens:\n").or_else(|| case.find("\nrequests:\n"))?;
        let has_expectation = |line: &str| line.starts_with("- {") && line.contains(", expect: ");
        case.lines().any(has_expectation).then(|| Self(case[start + 1..].into()))
    }

    /// Why the case cannot be written again without `--record`.
    pub fn would_be_lost(output: &Path) -> Diagnostic {
        refusal(output, "has recorded expectations, which would be lost")
            .help(format!("`--record` keeps them and adds new ones, and {START_AFRESH}"))
    }

    /// Adds the recorded requests that the suite lacks. Those of a rule that was deleted are
    /// what catches the deletion.
    pub fn keep_in(&self, suite: &mut Suite) -> Result<KeptRequests, Diagnostic> {
        let earlier = suite.source.prepare(&self.0).map_err(|errors| {
            let cause = errors.first().map(|error| error.message.as_str()).unwrap_or_default();
            let why = format!("has recorded requests that can no longer be sent: {cause}");
            refusal(&suite.source.output, &why).help(format!("if that is intended, {START_AFRESH}"))
        })?;
        let entries = suite.sections.iter().flat_map(|section| &section.entries);
        let count = entries.clone().count();
        let mut known: HashMap<_, _> =
            entries.map(|(keys, _)| json!(keys).to_string()).zip(0..).collect();
        let (mut added, mut positions) = (Vec::new(), Vec::new());
        for planned in &earlier.plan.probes {
            let token = planned.probe.token.as_deref().map(|token| adopt(token, &mut suite.tokens));
            let keys = plan::keys(&earlier.mesh, &Probe { token, ..planned.probe.clone() });
            positions.push(*known.entry(json!(keys).to_string()).or_insert_with(|| {
                added.push((keys, None));
                count + added.len() - 1
            }));
        }
        let title = "Kept from an earlier recording".into();
        suite.sections.extend((!added.is_empty()).then_some(Section { title, entries: added }));
        Ok(KeptRequests { earlier, positions })
    }
}

impl KeptRequests {
    pub fn changed_in(&self, outcome: &CaseOutcome) -> Vec<ChangedAnswer> {
        let probes = self.earlier.plan.probes.iter().zip(&self.positions);
        let changed = probes.filter_map(|(planned, position)| {
            let expected = planned.expectation(&outcome.versions)?;
            let branches = outcome.case.plan.matrices[*position].probes.clone();
            let is_unmet = |probe: &ProbeOutcome| {
                probe.unmet_of(expected).is_some_and(|unmet| !unmet.is_empty())
            };
            let probe = branches.map(|branch| outcome.probe(branch)).find(is_unmet)?;
            let (answer, unmet) = (&probe.observed?.answer, probe.unmet_of(expected)?);
            (!unmet.is_empty()).then(|| ChangedAnswer {
                id: planned.id.clone(),
                recorded: answers::spell(&answers::of_expectation(expected)),
                now: answers::in_brief(answer, &unmet),
            })
        });
        changed.collect()
    }
}

/// The one of `tokens` that has the same claims and state, which is added if there is none.
fn adopt(token: &Token, tokens: &mut Vec<Arc<Token>>) -> Arc<Token> {
    let is_same =
        |other: &&Arc<Token>| (&other.claims, other.state) == (&token.claims, token.state);
    if let Some(same) = tokens.iter().find(is_same) {
        return same.clone();
    }
    let mut name = token.name.clone();
    while tokens.iter().any(|other| other.name == name) {
        name = format!("{name}-earlier").into();
    }
    let adopted = Arc::new(Token { name, ..token.clone() });
    tokens.push(adopted.clone());
    adopted
}
