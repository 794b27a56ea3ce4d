//! A comparison as a table and as JSON.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::masking::masked_request;
use super::{CaseChanges, Comparison, ProbeChange, Programs};
use crate::check::Status;
use crate::check::compare::{Observed, SavedObservation};
use crate::model::source::printable;
use crate::report::json::{FORMAT, Lazy, Object};
use crate::report::style::{BAD, GOOD, QUIET, STRONG, count, grouped, paint};
use crate::report::{answers, shortlist};

/// How many changes the table shows, and how many faults. The JSON holds all of them.
const MAX_ROWS: usize = 200;
const MAX_FAULTS: usize = 10;
const SIDES: [&str; 2] = ["old", "new"];
const ABSENT: &str = "(absent)";

/// A row of the table.
enum Row<'a> {
    /// A case that only one file has.
    Case,
    Probe(&'a ProbeChange<'a>),
    Stat(&'a super::StatChange<'a>),
}

impl Comparison<'_> {
    pub fn text(&self) -> String {
        let side = |side: usize| {
            let versions: Vec<_> =
                self.programs.iter().map(|pair| pair[side].to_string()).collect();
            let line =
                format!("{}: {}, Envoy {}", SIDES[side], self.files[side], versions.join(", "));
            paint(STRONG, printable(&line))
        };
        let lines = [vec![side(0), side(1)], self.table(), self.faults(), vec![self.summary()]];
        lines.concat().join("\n") + "\n"
    }

    fn table(&self) -> Vec<String> {
        let rows: Vec<_> = self.cases.iter().flat_map(rows).collect();
        if rows.is_empty() {
            return Vec::new();
        }
        let hidden = rows.len().saturating_sub(MAX_ROWS);
        let in_both = |(_, row): &(_, Row)| {
            matches!(row, Row::Probe(ProbeChange { observed: [Some(_), Some(_)], .. }))
        };
        let shown = shortlist(rows, MAX_ROWS, in_both).into_iter();
        let shown = shown.map(|(case, row)| (self.title(case), cells(case, &row))).collect();
        let mut lines = grouped(["", SIDES[0], SIDES[1]].map(String::from).to_vec(), shown);
        lines.extend((hidden > 0).then(|| more(hidden)));
        lines
    }

    fn title(&self, case: &CaseChanges) -> String {
        match self.programs.len() {
            1 => case.name.to_owned(),
            _ => format!("{} on Envoy {}", case.name, case.programs),
        }
    }

    fn faults(&self) -> Vec<String> {
        let faults = self
            .cases
            .iter()
            .flat_map(|case| case.unobserved.iter().map(move |fault| (case, fault)));
        let hidden = faults.clone().count().saturating_sub(MAX_FAULTS);
        let lines = faults.take(MAX_FAULTS).map(|(case, fault)| {
            let probe = fault.id.map(|id| format!(", {id}")).unwrap_or_default();
            let (side, why) = (SIDES[fault.side], fault.message.lines().next().unwrap_or_default());
            let what = format!("{}{probe} did not run in the {side} file: {why}", self.title(case));
            format!("{} {}", paint(BAD, "not compared:"), printable(&what))
        });
        lines.chain((hidden > 0).then(|| more(hidden))).collect()
    }

    fn summary(&self) -> String {
        let probes = |sides: [bool; 2]| {
            let all = self.cases.iter().flat_map(|case| &case.probes);
            all.filter(|probe| probe.observed.map(|text| text.is_some()) == sides).count()
        };
        let kept = self.cases.iter().filter(|case| case.present == [true; 2]);
        let changes = format!(
            "{} changed, {} added, {} removed; {} changed",
            probes([true, true]),
            probes([false, true]),
            probes([true, false]),
            count(kept.map(|case| case.stats.len()).sum(), "counter"),
        );
        let result = match self.status() {
            Status::Passed => paint(GOOD, "no change"),
            Status::Differs => paint(BAD, changes),
            _ => paint(BAD, format!("{changes}; incomplete, because a run had errors")),
        };
        format!("{} compared: {result}", count(self.compared, "probe"))
    }

    pub fn json(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Document<C, S, G> {
            format: u32,
            ok: bool,
            compared: usize,
            changes: C,
            stats: S,
            unobserved: G,
        }
        #[derive(Serialize)]
        struct Change<'a> {
            case: &'a str,
            envoy: &'a str,
            istiod: Option<&'a str>,
            id: &'a str,
            request: Option<Value>,
            old: Option<Object>,
            new: Option<Object>,
        }
        let changes = self.cases.iter().flat_map(move |case| {
            case.probes.iter().map(move |probe| {
                let [old, new] = probe.observed.map(|text| text.map(observation));
                let request = probe.request.and_then(|text| serde_json::from_str(text.get()).ok());
                let request = request.map(|request| masked_request(request, &self.credentials));
                let Programs { envoy, istiod } = case.programs;
                Change { case: case.name, envoy, istiod, id: probe.id, request, old, new }
            })
        });
        let stats = self.cases.iter().flat_map(|case| {
            case.stats.iter().map(move |stat| {
                let [old, new] = [0, 1].map(|side| json!(stat.totals[side]));
                let (workload, name) = (json!(stat.workload), json!(stat.name));
                of_case(case, [("workload", workload), ("name", name), ("old", old), ("new", new)])
            })
        });
        let faults = self.cases.iter().flat_map(|case| {
            case.unobserved.iter().map(move |fault| {
                let (side, message) = (json!(SIDES[fault.side]), json!(fault.message));
                of_case(case, [("id", json!(fault.id)), ("side", side), ("message", message)])
            })
        });
        Document {
            format: FORMAT,
            ok: self.status() == Status::Passed,
            compared: self.compared,
            changes: Lazy(changes),
            stats: Lazy(stats),
            unobserved: Lazy(faults),
        }
    }
}

/// As `run` writes it.
fn observation(text: &RawValue) -> Object {
    let saved = SavedObservation::parse(text);
    let mut object = Object::from(saved.answer());
    let words = |key| Some((key, saved.get(key)?.clone()));
    object.0.extend(["body", "detail", "entry"].into_iter().filter_map(words));
    object
}

fn of_case<const N: usize>(case: &CaseChanges, fields: [(&'static str, Value); N]) -> Object {
    let Programs { envoy, istiod } = case.programs;
    let place = [("case", json!(case.name)), ("envoy", json!(envoy)), ("istiod", json!(istiod))];
    Object(place.into_iter().chain(fields).collect())
}

fn rows<'a>(case: &'a CaseChanges<'a>) -> Vec<(&'a CaseChanges<'a>, Row<'a>)> {
    if case.present != [true; 2] {
        return vec![(case, Row::Case)];
    }
    let rows = case.probes.iter().map(Row::Probe).chain(case.stats.iter().map(Row::Stat));
    rows.map(|row| (case, row)).collect()
}

fn cells(case: &CaseChanges, row: &Row) -> Vec<String> {
    let (name, sides) = match row {
        Row::Case => {
            let name = if case.present[0] { "removed case" } else { "added case" };
            (
                name.into(),
                case.present
                    .map(|is_present| is_present.then(|| count(case.probes.len(), "probe"))),
            )
        }
        Row::Probe(probe) => {
            let seen = probe.observed.map(|text| Some(Observed::Saved(text?).compared_fields()));
            let spell = |own| answers::contrast(own, seen.iter().flatten());
            (probe.id.into(), seen.each_ref().map(|own| own.as_ref().map(spell)))
        }
        Row::Stat(stat) => {
            let name = format!("counter {} of {}", stat.name, stat.workload);
            (name, [0, 1].map(|side| Some(stat.totals[side]?.to_string())))
        }
    };
    [name].into_iter().chain(sides.map(|cell| cell.unwrap_or_else(|| ABSENT.into()))).collect()
}

fn more(hidden: usize) -> String {
    paint(QUIET, format!("and {hidden} more, which `--format json` lists"))
}
