//! A replay for a terminal, as JSON and as Markdown.

use serde::Serialize;

use super::logged::Skip;
use super::{Finding, Replay, Replayed};
use crate::check::Status;
use crate::model::source::printable;
use crate::model::{Keyword, Verdict};
use crate::report::answers::{bare, rule_span};
use crate::report::json::{Head, Object};
use crate::report::markdown::{Comment, Shown, code, prose};
use crate::report::notes::{self, JsonNotes};
use crate::report::style::{BAD, GOOD, QUIET, STRONG, WARN, count, paint};
use crate::report::{gathered, text};

/// How many requests with one caller, server and reason a terminal shows.
const SHOWN: usize = 5;

fn value_of(request: &Replayed, key: &str) -> Option<String> {
    request.request.iter().find(|(own, _)| *own == key).map(|(_, value)| bare(value))
}

/// `FROM -> TO`, and the gateway between them.
fn ends(request: &Replayed) -> String {
    let via = value_of(request, "via").map(|gateway| format!(" via {gateway}")).unwrap_or_default();
    format!(
        "{} -> {}{via}",
        value_of(request, "from").unwrap_or_default(),
        value_of(request, "to").unwrap_or_default()
    )
}

fn sent(request: &Replayed) -> String {
    let line = value_of(request, "method")
        .zip(value_of(request, "path"))
        .map(|(method, path)| format!("{method} {path}"));
    let more =
        ["host", "ip"].iter().filter_map(|key| Some(format!(" {key}={}", value_of(request, key)?)));
    let alike = if request.alike > 0 { " and its like" } else { "" };
    format!("{}{}{alike}", line.unwrap_or_else(|| "a connection".into()), more.collect::<String>())
}

fn reason(replay: &Replay, request: &Replayed) -> String {
    let unknown = Vec::from_iter(request.unknown.iter().map(String::as_str)).join(", ");
    let Some(now) = request.now else {
        return format!("was {}; not known: {unknown}", request.logged);
    };
    let why = match (&request.simulated, &request.rule) {
        (Some(words), _) => format!(": {words}"),
        (None, Some(rule)) => format!(
            ", by {rule}{}",
            rule_span(replay.mesh, rule).map(|span| format!(" ({span})")).unwrap_or_default()
        ),
        _ if now == Verdict::Deny => ", as no ALLOW rule matches".into(),
        _ => String::new(),
    };
    let doubt = if request.confirmed == Some(false) {
        "; Envoy did this, and NOT what was predicted"
    } else {
        ""
    };
    format!("was {}, is {now}{why}{doubt}", request.logged)
}

/// The most frequent first. Of the unchanged, only those that Envoy did not confirm.
fn listed<'r>(replay: &'r Replay, finding: Finding) -> Vec<&'r Replayed> {
    let is_news = |request: &&Replayed| {
        request.finding() == finding
            && (finding != Finding::Same || request.confirmed == Some(false))
    };
    let mut requests: Vec<_> = replay.requests.iter().filter(is_news).collect();
    requests.sort_by_key(|request| std::cmp::Reverse(request.count));
    requests
}

fn summary(replay: &Replay) -> String {
    let totals = Finding::ALL
        .iter()
        .map(|finding| (replay.total(*finding), finding))
        .filter(|(total, _)| *total > 0);
    let all: u64 = replay.requests.iter().map(|request| request.count).sum();
    let totals: Vec<_> = totals.map(|(total, finding)| format!("{total} {finding}")).collect();
    format!(
        "{} in {}: {}",
        count(all as usize, "request"),
        count(replay.lines as usize, "line"),
        totals.join(", ")
    )
}

pub(super) fn skipped<'s>(
    skipped: impl IntoIterator<Item = (&'s Skip, &'s (u64, u64))>,
) -> impl Iterator<Item = String> {
    skipped.into_iter().map(|(reason, (lines, first))| {
        format!(
            "skipped {}, first line {first}: {}",
            count(*lines as usize, "line"),
            why_skipped(*reason)
        )
    })
}

pub(super) fn why_skipped(reason: Skip) -> &'static str {
    match reason {
        Skip::NoEntry => "no entry of an access log",
        Skip::Outbound => "written by a caller's sidecar, which authorizes nothing",
        Skip::NoDecision => "the request ended before any decision",
        Skip::Unreadable => {
            "cut short, not in one of Istio's default formats, or not a request that can be sent"
        }
    }
}

pub(super) fn text(replay: &Replay) -> String {
    let mut lines = Vec::new();
    for &finding in Finding::ALL {
        let groups =
            gathered(listed(replay, finding), |request| (ends(request), reason(replay, request)));
        let style = if finding == Finding::Unknown { WARN } else { BAD };
        lines.extend(
            [String::new(), paint(style, finding)].into_iter().filter(|_| !groups.is_empty()),
        );
        for group in groups {
            lines.push(format!(
                "  {}: {}",
                paint(STRONG, printable(&ends(group[0]))),
                printable(&reason(replay, group[0]))
            ));
            let line = |request: &&Replayed| {
                format!(
                    "    {} × {}  {}",
                    request.count,
                    printable(&sent(request)),
                    paint(QUIET, format!("(line {})", request.line))
                )
            };
            lines.extend(group.iter().take(SHOWN).map(line));
            let rest: u64 = group.iter().skip(SHOWN).map(|request| request.count).sum();
            lines.extend(
                (rest > 0).then(|| {
                    paint(QUIET, format!("    and {rest} more, which --format json lists"))
                }),
            );
        }
    }
    lines.push(String::new());
    lines.extend(notes::lines(&replay.notes).chain(skipped(&replay.skipped)));
    lines.push(paint(
        if replay.status() == Status::Passed { GOOD } else { STRONG },
        summary(replay),
    ));
    text::versions(&replay.programs) + &lines.join("\n") + "\n"
}

pub(super) fn markdown(replay: &Replay) -> String {
    let mut comment = Comment::new("replay", &summary(replay));
    comment.paragraph(&text::programs(&replay.programs));
    for &finding in Finding::ALL {
        let (title, shown) = match finding {
            Finding::Blocked => ("Now blocked", Shown::Open),
            Finding::Allowed => ("Now allowed", Shown::Open),
            Finding::Unknown => ("Unknown", Shown::Folded),
            Finding::Same => ("Unchanged, but not as predicted", Shown::Open),
        };
        let row = |request: &Replayed| {
            [
                request.count.to_string(),
                code(&ends(request)),
                code(&sent(request)),
                prose(&reason(replay, request)),
                request.line.to_string(),
            ]
        };
        comment.table(
            title,
            shown,
            ["Count", "Call", "Request", "Verdict", "Line"],
            listed(replay, finding).into_iter().map(row),
        );
    }
    comment.list("Skipped", Shown::Folded, skipped(&replay.skipped));
    comment.notes(&replay.notes);
    comment.finish()
}

pub(super) fn json(replay: &Replay) -> impl Serialize {
    #[derive(Serialize)]
    struct Document<'a> {
        #[serde(flatten)]
        head: Head<'a>,
        lines: u64,
        skipped: u64,
        unreadable: u64,
        requests: Vec<Entry<'a>>,
        #[serde(flatten)]
        notes: JsonNotes<'a>,
    }
    Document {
        head: Head::of(&replay.programs),
        lines: replay.lines,
        skipped: replay.skipped.values().map(|(lines, _)| lines).sum(),
        unreadable: replay.skipped.get(&Skip::Unreadable).map_or(0, |(lines, _)| *lines),
        requests: replay.requests.iter().map(Entry::new).collect(),
        notes: replay.notes.iter().collect(),
    }
}

#[derive(Serialize)]
struct Entry<'a> {
    request: Object,
    count: u64,
    alike: u64,
    line: u64,
    logged: Verdict,
    now: &'static str,
    policy: Option<&'a str>,
    rule: Option<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    simulated: bool,
    unknown: Vec<&'a String>,
    confirmed: Option<bool>,
}

impl<'a> Entry<'a> {
    fn new(replayed: &'a Replayed) -> Self {
        Self {
            request: Object(replayed.request.clone()),
            count: replayed.count,
            alike: replayed.alike,
            line: replayed.line,
            logged: replayed.logged,
            now: replayed.now.map_or("unknown", Verdict::keyword),
            policy: replayed.policy.as_deref(),
            simulated: replayed.simulated.is_some(),
            rule: replayed.rule.as_ref().map(|rule| rule.index),
            unknown: replayed.unknown.iter().collect(),
            confirmed: replayed.confirmed,
        }
    }
}
