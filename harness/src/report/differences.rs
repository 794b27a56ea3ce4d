//! Where several Envoys or istiods disagree, as a table and as JSON.

use serde::Serialize;

use super::json::{self, Lazy, Object};
use super::style::{BAD, GOOD, QUIET, STRONG, WARN, count, grouped, paint};
use super::text::WRONG;
use super::{Report, answers, shortlist};
use crate::check::compare::Observed;
use crate::check::{CaseDifferences, Differences, PreparedCase, Status};

/// How many differences a table shows. The JSON holds all of them.
const MAX_LINES: usize = 200;

pub(super) fn advice(report: &Report) -> String {
    let key = match report.compared() {
        "Envoy" => "`envoy`",
        "istiod" => "`istio`",
        _ => "`envoy` or `istio`",
    };
    format!(
        "to accept a change, write `expect` for the request and an `except` entry with {key} for the other versions"
    )
}

/// A probe or a counter that differs, in words that are not yet safe to print.
pub(super) struct Line {
    pub case: usize,
    pub name: String,
    /// By run.
    pub values: Vec<String>,
    pub foreseen: bool,
}

/// The first `limit` differences of these cases, or the unexpected ones among more.
pub(super) fn lines(report: &Report, cases: &[CaseDifferences], limit: usize) -> Vec<Line> {
    let items = cases.iter().flat_map(|case| {
        let probes = case.probes.iter().map(move |(index, ok)| (case, Item::Probe(*index), *ok));
        let stats = case.stats.iter().enumerate();
        probes.chain(stats.map(move |(place, stat)| (case, Item::Stat(place), stat.foreseen)))
    });
    let line = |(case, item, foreseen): (&CaseDifferences, Item, bool)| {
        let (name, values) = item.spell(report, case);
        let values =
            values.into_iter().map(|value| value.unwrap_or_else(|| "(error)".into())).collect();
        Line { case: case.case, name, values, foreseen }
    };
    shortlist(items.collect(), limit, |(.., foreseen)| !foreseen).into_iter().map(line).collect()
}

enum Item {
    Probe(usize),
    Stat(usize),
}

impl Item {
    fn spell(self, report: &Report, case: &CaseDifferences) -> (String, Vec<Option<String>>) {
        let prepared = prepared(report, case.case);
        match self {
            Self::Probe(index) => {
                let seen = report.runs.iter().map(|run| run.cases[case.case].probe(index).observed);
                let seen: Vec<_> =
                    seen.map(|live| Some(Observed::Live(live?).compared_fields())).collect();
                let spell =
                    |own: &Option<_>| Some(answers::contrast(own.as_ref()?, seen.iter().flatten()));
                (prepared.plan.probes[index].id.clone(), seen.iter().map(spell).collect())
            }
            Self::Stat(place) => {
                let stat = &case.stats[place];
                let totals = stat.totals.iter().map(|total| total.map(|total| total.to_string()));
                let workload = &prepared.mesh[stat.workload].short_name;
                (format!("counter {} of {workload}", stat.name), totals.collect())
            }
        }
    }
}

fn prepared(report: &Report, case: usize) -> &PreparedCase {
    &report.runs[0].cases[case].case
}

/// How many probes and counters differ.
pub(super) fn size(cases: &[CaseDifferences]) -> usize {
    cases.iter().map(|case| case.probes.len() + case.stats.len()).sum()
}

/// One sentence that counts the differences.
pub(super) fn summary(report: &Report, found: &Differences) -> String {
    let probes = found.cases.iter().flat_map(|case| case.probes.values().copied());
    let stats = found.cases.iter().flat_map(|case| &case.stats).map(|stat| stat.foreseen);
    let differ = format!(
        "{} and {} differ",
        count(probes.clone().count(), "probe"),
        count(stats.clone().count(), "counter")
    );
    let known = match probes.chain(stats).filter(|foreseen| !foreseen).count() {
        _ if found.cases.is_empty() && found.unobserved > 0 => "no difference was seen".into(),
        _ if found.cases.is_empty() => "no probe and no counter differs".into(),
        0 => format!("{differ}, all as the cases expect"),
        unexpected => format!("{differ}, {unexpected} unexpectedly"),
    };
    match found.unobserved {
        0 => known,
        probes => format!(
            "{known}; {} did not run on every {}",
            count(probes, "probe"),
            report.compared()
        ),
    }
}

pub(crate) fn text(report: &Report, found: &Differences) -> String {
    let mut out = vec![
        String::new(),
        paint(STRONG, format!("Differences between the {}s", report.compared())),
    ];
    let shown = lines(report, &found.cases, MAX_LINES);
    let hidden = size(&found.cases) - shown.len();
    if !shown.is_empty() {
        let heading = [String::new()].into_iter().chain(report.run_names()).collect();
        let row = |line: Line| {
            let mark =
                if line.foreseen { "expected".into() } else { format!("{WRONG} unexpected") };
            let cells = [line.name].into_iter().chain(line.values).chain([mark]);
            (prepared(report, line.case).name.clone(), cells.collect())
        };
        let table = grouped(heading, shown.into_iter().map(row).collect());
        out.extend(table.iter().map(|line| line.replace(WRONG, &paint(BAD, WRONG))));
    }
    if hidden > 0 {
        out.push(paint(QUIET, format!("and {hidden} more, which `--format json` lists")));
    }
    let holds = found.status() == Status::Passed;
    out.push(paint(
        if holds && found.unobserved == 0 { GOOD } else { BAD },
        summary(report, found),
    ));
    out.extend((!holds).then(|| format!("{} {}", paint(WARN, "hint:"), advice(report))));
    out.join("\n") + "\n"
}

/// Each `observed` is a list in the order of `runs`, with null where a fault left nothing.
pub(super) fn json<'a>(report: &'a Report, found: &'a Differences) -> impl Serialize {
    #[derive(Serialize)]
    struct All<P, S> {
        probes: P,
        stats: S,
        unobserved: usize,
    }
    #[derive(Serialize)]
    struct Probe<'a> {
        case: &'a str,
        id: &'a str,
        ok: bool,
        request: Object,
        observed: Vec<Option<Object>>,
    }
    #[derive(Serialize)]
    struct Stat<'a> {
        case: &'a str,
        workload: &'a str,
        name: &'a str,
        ok: bool,
        observed: &'a [Option<u64>],
    }
    let probes = found.cases.iter().flat_map(move |case| {
        let PreparedCase { name, mesh, plan, .. } = prepared(report, case.case);
        case.probes.iter().map(move |(&index, &ok)| {
            let seen = report.runs.iter().map(|run| run.cases[case.case].probe(index).observed);
            let observed = seen.map(|observed| observed.map(json::observation)).collect();
            let planned = &plan.probes[index];
            let request = json::request(mesh, &planned.probe);
            Probe { case: name, id: &planned.id, ok, request, observed }
        })
    });
    let stats = found.cases.iter().flat_map(move |case| {
        let PreparedCase { name, mesh, .. } = prepared(report, case.case);
        case.stats.iter().map(move |stat| Stat {
            case: name,
            workload: &mesh[stat.workload].short_name,
            name: &stat.name,
            ok: stat.foreseen,
            observed: &stat.totals,
        })
    });
    All { probes: Lazy(probes), stats: Lazy(stats), unobserved: found.unobserved }
}
