//! The edges for a terminal, as JSON and as Markdown.

use serde::Serialize;
use serde_json::{Map, Value};

use super::{Reach, Row};
use crate::model::source::printable;
use crate::model::{Answer, Text, some_of};
use crate::report::json::{self, Head, Object};
use crate::report::markdown::{Comment, Shown, code, prose};
use crate::report::notes::{self, JsonNotes};
use crate::report::style::{BAD, QUIET, STRONG, WARN, count, paint};
use crate::report::{callers, gathered, text};

/// The rows, with those together that differ only in their callers.
pub(super) fn lines(reach: &Reach) -> Vec<Vec<Row<'_>>> {
    gathered(reach.rows(), |row| {
        (row.edge.destination(), &row.edge.when, row.reason(), row.doubt())
    })
}

pub(super) fn callers_of(line: &[Row]) -> String {
    callers(line.iter().map(|row| &*row.edge.from))
}

pub(super) fn summary(reach: &Reach) -> String {
    let mut reached: Vec<_> = reach.edges.iter().map(|edge| edge.workload).collect();
    reached.dedup();
    let rest = if reach.gaps.is_empty() {
        "nothing else is allowed (exhaustive)"
    } else {
        "there may be more (sampled)"
    };
    format!(
        "{} to {} of {}; {rest}",
        count(reach.edges.len(), "edge"),
        reached.len(),
        count(reach.servers.len(), "workload")
    )
}

/// What Envoy's part was.
pub(super) fn checked(reach: &Reach) -> String {
    match reach.rows().filter(|row| row.is_confirmed() == Some(false)).count() {
        _ if reach.programs.envoy.is_none() => "predicted, and not sent to Envoy".into(),
        0 if reach.rows().any(|row| row.is_simulated()) => {
            "each edge has a witness that was confirmed on Envoy, with ztunnel simulated".into()
        }
        0 => "each edge has a witness that Envoy confirmed".into(),
        failed => format!("{} NOT CONFIRMED on Envoy", count(failed, "edge")),
    }
}

/// The workloads that were asked about and have no edge.
pub(super) fn unreached(reach: &Reach) -> impl Iterator<Item = &Text> {
    let reached: std::collections::HashSet<_> =
        reach.edges.iter().map(|edge| edge.workload).collect();
    reach
        .servers
        .iter()
        .filter(move |id| !reached.contains(id))
        .map(|id| &reach.mesh()[*id].short_name)
}

pub(super) fn gaps(reach: &Reach) -> impl Iterator<Item = String> {
    reach.gaps.sentences().map(|gap| format!("{} {}", paint(WARN, "sampled:"), printable(&gap)))
}

pub(super) fn text(reach: &Reach) -> String {
    let (mut text, mut place) = (Vec::new(), None);
    for line in lines(reach) {
        let (first, destination) = (line[0], line[0].edge.destination());
        if place.replace(destination.clone()).as_ref() != Some(&destination) {
            text.extend([String::new(), paint(STRONG, printable(&destination))]);
        }
        let words = format!("{}: {}", callers_of(&line), first.edge.when);
        text.push(format!(
            "  {}  {}",
            printable(&words),
            paint(QUIET, printable(&format!("[{}]", first.reason())))
        ));
        let doubt = first.doubt().map(|doubt| format!("{}: {doubt}", first.witness.planned.id));
        text.extend(
            doubt.map(|doubt| format!("    {} {}", paint(BAD, "NOT CONFIRMED"), printable(&doubt))),
        );
    }
    text.push(String::new());
    let unreached = some_of(unreached(reach));
    text.extend(
        (!unreached.is_empty()).then(|| format!("no edge leads to: {}", printable(&unreached))),
    );
    text.extend(notes::lines(&reach.notes).chain(gaps(reach)));
    text.extend(
        [summary(reach)].into_iter().chain((!reach.edges.is_empty()).then(|| checked(reach))),
    );
    text::versions(&reach.programs) + &text.join("\n") + "\n"
}

pub(super) fn markdown(reach: &Reach) -> String {
    let mut comment = Comment::new("reach", &summary(reach));
    comment.paragraph(&format!("{}; {}.", text::programs(&reach.programs), checked(reach)));
    let rows = lines(reach).into_iter().map(|line| {
        let (first, doubt) = (
            line[0],
            line[0].doubt().map(|doubt| format!("<br>**Not confirmed:** {}", prose(&doubt))),
        );
        [
            code(&callers_of(&line)),
            code(&first.edge.destination()),
            code(&first.edge.when),
            prose(&first.reason()) + &doubt.unwrap_or_default(),
        ]
    });
    comment.table("Allowed", Shown::Open, ["From", "To", "Requests", "Why"], rows);
    comment.list(
        "No edge leads to",
        Shown::Folded,
        unreached(reach).map(|name| format!("`{name}`")),
    );
    comment.list("Why there may be more", Shown::Open, reach.gaps.sentences());
    comment.notes(&reach.notes);
    comment.finish()
}

pub(super) fn json(reach: &Reach) -> impl Serialize {
    #[derive(Serialize)]
    struct Document<'a> {
        #[serde(flatten)]
        head: Head<'a>,
        exhaustive: bool,
        sampled: Vec<String>,
        edges: Vec<Entry<'a>>,
        tokens: Map<String, Value>,
        authorizers: Map<String, Value>,
        #[serde(flatten)]
        notes: JsonNotes<'a>,
    }
    Document {
        head: Head::of(&reach.programs),
        exhaustive: reach.gaps.is_empty(),
        sampled: reach.gaps.sentences().collect(),
        edges: reach.rows().map(Entry::new).collect(),
        tokens: json::tokens(&reach.tokens),
        authorizers: (reach.outcome.probes().map(|probe| &probe.planned.probe.authorizer))
            .filter_map(|reply| {
                Some((reply.name().into(), serde_json::json!({"token": reply.token()?.name})))
            })
            .collect(),
        notes: reach.notes.iter().collect(),
    }
}

#[derive(Serialize)]
struct Entry<'a> {
    from: &'a str,
    to: &'a str,
    via: Option<&'a str>,
    direct: bool,
    when: &'a str,
    policy: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    simulated: bool,
    rule: Option<usize>,
    request: Object,
    confirmed: Option<bool>,
    /// Why it is not confirmed.
    doubt: Option<String>,
}

impl<'a> Entry<'a> {
    fn new(row: Row<'a>) -> Self {
        let edge = row.edge;
        Self {
            from: &edge.from,
            to: &edge.to,
            via: edge.via.as_deref(),
            direct: edge.direct,
            when: &edge.when,
            policy: row.witness.predicted.and_then(Answer::policy).map(|policy| &**policy),
            simulated: row.is_simulated(),
            rule: edge.rule.as_ref().map(|rule| rule.index),
            request: json::request(row.reach.mesh(), &row.witness.planned.probe),
            confirmed: row.is_confirmed(),
            doubt: row.doubt(),
        }
    }
}
