//! The findings, for a terminal and as JSON.

use std::collections::BTreeMap;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;
use serde_json::{Value, json};

use super::finder::Witness;
use super::finding::{Finding, Id, in_words};
use super::{MAX_IN_FULL, Outcome, Severity};
use crate::input::yaml::emit;
use crate::model::source::{printable, quote};
use crate::model::{Keyword, Token, TokenState, some_of};
use crate::report::answers;
use crate::report::json::{self, FORMAT, Object};
use crate::report::notes::{self, JsonNotes};
use crate::report::style::{BAD, GOOD, STRONG, count, paint};

/// `fail_on` colours the summary.
pub(crate) fn text(outcome: &Outcome, fail_on: Severity) -> String {
    let renderer = Renderer::styled();
    let mut text = String::new();
    let mut seen = BTreeMap::<Id, usize>::new();
    for finding in &outcome.findings {
        let count = seen.entry(finding.id).and_modify(|count| *count += 1).or_insert(1);
        text += &if *count <= MAX_IN_FULL {
            renderer.render(&[group(finding)])
        } else {
            brief(finding)
        };
        text += "\n\n";
    }
    text += &notes::text(&outcome.notes);

    let style = match outcome.findings[..] {
        [] => GOOD,
        _ if outcome.reaches(fail_on) => BAD,
        _ => STRONG,
    };
    format!("{text}{}\n", paint(style, summary(outcome)))
}

/// How many findings there are, and how many are not shown.
pub(super) fn summary(outcome: &Outcome) -> String {
    let totals = |severity: &Severity| {
        let number =
            outcome.findings.iter().filter(|finding| finding.severity == *severity).count();
        (number > 0).then(|| count(number, severity.keyword()))
    };
    let tallies: Vec<_> = Severity::ALL.iter().rev().filter_map(totals).collect();
    let found = if tallies.is_empty() { "no findings".into() } else { tallies.join(", ") };
    let rest = [
        (outcome.silenced, "silenced by meshverdict/ignore"),
        (outcome.accepted, "in the baseline"),
        (outcome.mended, "of the baseline no longer found"),
    ];
    let rest = rest
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!("; {number} {what}"));
    format!("{found} in {}{}", count(outcome.checked, "object"), rest.collect::<String>())
}

/// The other places that a finding stands for, if there are any.
pub(super) fn also(finding: &Finding) -> Option<String> {
    let places = finding
        .also
        .iter()
        .map(|place| format!("{} ({})", in_words(&place.object, place.rule), place.span));
    (!finding.also.is_empty()).then(|| some_of(places))
}

fn brief(Finding { id, severity, span, message, fix, .. }: &Finding) -> String {
    let title = paint(STRONG, format!("{severity}[{id}]: {}", printable(message)));
    format!(
        "{title}\n --> {}:{}\n  = fix: {}",
        printable(&span.to_string()),
        span.column,
        printable(fix)
    )
}

fn group(finding: &Finding) -> Group<'_> {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = level.primary_title(printable(&finding.message)).id(finding.id.keyword());
    let (span, group) = (&finding.span, Group::with_title(title));
    let path = printable(&span.file.name);
    let place = in_words(&printable(&finding.object), finding.rule);
    let line = |name, text: &str| Level::HELP.with_name(name).message(printable(text).into_owned());
    let group = match quote(span) {
        Some((source, marked)) => group.element(
            Snippet::source(source)
                .line_start(span.line as usize)
                .path(path)
                .annotation(AnnotationKind::Primary.span(marked).label(place)),
        ),
        None => group
            .element(Origin::path(path).line(span.line as usize).char_column(span.column as usize))
            .element(line("in", &place)),
    };
    let witness = finding.witness.iter().flat_map(|Witness { request, token, answer }| {
        let tokens = token.as_ref().map(|token| line("tokens", &emit::flow(&tokens(token))));
        let predicted = line("predicted", &answers::in_brief(answer, &[]));
        [Some(line("witness", &request_entry(request))), tokens, Some(predicted)]
            .into_iter()
            .flatten()
    });
    group
        .elements(also(finding).map(|places| line("also", &places)))
        .element(line("fix", &finding.fix))
        .elements(witness)
}

/// The keys as one entry of `requests`.
pub(super) fn request_entry(request: &[(&str, Value)]) -> String {
    emit::map(request.iter().map(|(key, value)| (key, emit::flow(value))))
}

/// The value of a case's `tokens`.
fn tokens(token: &Token) -> Value {
    let mut fields = json!({"claims": token.claims});
    if token.state != TokenState::Valid {
        fields["state"] = json!(token.state);
    }
    json!({&*token.name: fields})
}

pub(crate) fn json(outcome: &Outcome, fail_on: Severity) -> impl Serialize {
    #[derive(Serialize)]
    struct Document<'a> {
        format: u32,
        ok: bool,
        findings: Vec<Entry<'a>>,
        silenced: usize,
        accepted: usize,
        #[serde(flatten)]
        notes: JsonNotes<'a>,
    }
    Document {
        format: FORMAT,
        ok: !outcome.reaches(fail_on),
        findings: outcome.findings.iter().map(Entry::new).collect(),
        silenced: outcome.silenced,
        accepted: outcome.accepted,
        notes: outcome.notes.iter().collect(),
    }
}

#[derive(Serialize)]
struct Entry<'a> {
    id: Id,
    severity: Severity,
    file: &'a str,
    line: u32,
    column: u32,
    kind: &'a str,
    policy: &'a str,
    rule: Option<usize>,
    message: &'a str,
    fix: &'a str,
    also: Vec<Value>,
    witness: Option<Object>,
    tokens: Option<Value>,
    predicted: Option<Object>,
}

impl<'a> Entry<'a> {
    fn new(finding: &'a Finding) -> Self {
        let witness = finding.witness.as_ref();
        Self {
            id: finding.id,
            severity: finding.severity,
            file: &finding.span.file.name,
            line: finding.span.line,
            column: finding.span.column,
            kind: finding.kind,
            policy: &finding.object,
            rule: finding.rule,
            message: &finding.message,
            fix: &finding.fix,
            also: (finding.also.iter())
                .map(|place| json!({"policy": place.object, "rule": place.rule, "file": place.span.file.name, "line": place.span.line}))
                .collect(),
            witness: witness.map(|witness| Object(witness.request.clone())),
            tokens: witness.and_then(|witness| witness.token.as_deref()).map(tokens),
            predicted: witness.map(|witness| json::answer(&witness.answer)),
        }
    }
}
