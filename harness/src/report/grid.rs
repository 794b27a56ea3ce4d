//! One matrix laid out in rows and columns.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::check::PreparedCase;
use crate::model::{Credentials, Keyword, masked_host};
use crate::plan::{self, PlannedProbe};

/// More columns than this do not fit a terminal.
const MAX_COLUMNS: usize = 8;

/// A grid takes as much memory as its probes do, and only a few of its rows are shown.
const MAX_PROBES: usize = 200_000;

/// The keys that vary head the rows, but for one, whose values head the columns.
pub(crate) struct Grid {
    /// The keys that are the same throughout and not at their defaults.
    pub fixed: Vec<(&'static str, String)>,
    pub row_keys: Vec<&'static str>,
    /// Each `key=value`; a single empty one when no key is laid across.
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    /// Whether it has all the probes of its matrix.
    pub is_whole: bool,
}

/// The probes that agree on every row key.
pub(crate) struct Row {
    pub labels: Vec<String>,
    /// By column, the probe's position in its case.
    pub cells: Vec<Option<usize>>,
}

type Read = fn(&PlannedProbe, &Credentials) -> String;

const KEYS: [(&str, Read); 15] = [
    ("from", |PlannedProbe { probe, .. }, _| probe.from.name.to_string()),
    ("via", |PlannedProbe { probe, .. }, _| probe.via.as_ref().map_or("", |via| &via.name).into()),
    ("to", |PlannedProbe { probe, .. }, _| probe.to.name.to_string()),
    ("direct", |PlannedProbe { probe, .. }, _| probe.direct.to_string()),
    ("protocol", |PlannedProbe { probe, .. }, _| probe.protocol.keyword().into()),
    ("method", |PlannedProbe { probe, .. }, _| probe.method.to_string()),
    ("path", |PlannedProbe { probe, .. }, credentials| credentials.masked_path(&probe.path).into()),
    ("host", |PlannedProbe { probe, .. }, _| masked_host(&probe.host).into()),
    ("headers", |PlannedProbe { probe, .. }, credentials| {
        let pairs = probe
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {}", credentials.masked_value(name, value)));
        pairs.collect::<Vec<_>>().join(", ")
    }),
    ("token", |PlannedProbe { probe, .. }, _| {
        probe.token.as_ref().map_or("none", |token| &token.name).into()
    }),
    ("ip", |PlannedProbe { probe, .. }, _| probe.ip.to_string()),
    ("sni", |PlannedProbe { probe, .. }, _| masked_host(&probe.sni).into()),
    ("cert", |PlannedProbe { probe, .. }, _| probe.cert.keyword().into()),
    ("authorizer", |PlannedProbe { probe, .. }, _| probe.authorizer.name().into()),
    ("branch", |planned, _| planned.branch_name().unwrap_or_default().into()),
];

impl Grid {
    /// Of too many probes, it has those from the first that `fails` on.
    pub fn new(prepared: &PreparedCase, all: Range<usize>, fails: impl Fn(&usize) -> bool) -> Self {
        let is_whole = all.len() <= MAX_PROBES;
        let start = all.clone().find(|index| is_whole || fails(index)).unwrap_or(all.start);
        let range = start..all.end.min(start + MAX_PROBES);
        let credentials = &prepared.mesh.credentials;
        let probes = || prepared.plan.probes[range.clone()].iter();
        // A key earns its place by telling apart probes that the earlier keys do not. That leaves
        // out what only follows from them, such as each target's default host.
        let (mut varying, mut fixed) = (Vec::new(), Vec::new());
        let (mut classes, mut distinct) = (vec![0; range.len()], 1);
        let stated = probes().next().map(|planned| plan::keys(&prepared.mesh, &planned.probe));
        let is_stated = |key| stated.iter().flatten().any(|(stated, _)| *stated == key);
        for (key, read) in KEYS {
            let mut seen = HashMap::new();
            for (class, probe) in classes.iter_mut().zip(probes()) {
                let next = seen.len();
                *class = *seen.entry((*class, read(probe, credentials))).or_insert(next);
            }
            let mut values = seen.keys().map(|(_, value)| value);
            let only = values.next().filter(|first| values.all(|value| value == *first));
            // After `--filter` a target may follow from its caller, and must still be named.
            if seen.len() > distinct || (only.is_none() && matches!(key, "via" | "to")) {
                distinct = seen.len();
                varying.push((key, read));
            } else if is_stated(key) {
                fixed.extend(only.map(|value| (key, value.clone())));
            }
        }

        let fits = |read: Read| {
            probes().map(|probe| read(probe, credentials)).collect::<HashSet<_>>().len()
                <= MAX_COLUMNS
        };
        let across =
            varying.iter().rposition(|(_, read)| fits(*read)).filter(|_| varying.len() > 1);
        let across = across.map(|place| varying.remove(place));
        let row_keys = varying.iter().map(|(key, _)| *key).collect();
        let mut grid = Self { fixed, row_keys, columns: Vec::new(), rows: Vec::new(), is_whole };
        let mut places = HashMap::new();
        for (index, probe) in range.clone().zip(probes()) {
            let heading = across.map(|(key, read)| format!("{key}={}", read(probe, credentials)));
            let labels: Vec<_> = varying.iter().map(|(_, read)| read(probe, credentials)).collect();
            grid.place(index, labels, heading.unwrap_or_default(), &mut places);
        }
        grid.rows.iter_mut().for_each(|row| row.cells.resize(grid.columns.len(), None));
        grid
    }

    fn place(
        &mut self,
        index: usize,
        labels: Vec<String>,
        heading: String,
        places: &mut HashMap<Vec<String>, usize>,
    ) {
        let column =
            self.columns.iter().position(|column| *column == heading).unwrap_or_else(|| {
                self.columns.push(heading);
                self.columns.len() - 1
            });
        // A repeated probe finds its cell taken, and starts a row of its own.
        let free = |row: &usize| self.rows[*row].cells.get(column).is_none_or(Option::is_none);
        let row = places.get(&labels).copied().filter(free).unwrap_or_else(|| {
            places.insert(labels.clone(), self.rows.len());
            self.rows.push(Row { labels, cells: Vec::new() });
            self.rows.len() - 1
        });
        let cells = &mut self.rows[row].cells;
        cells.resize(cells.len().max(column + 1), None);
        cells[column] = Some(index);
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{prepare, select};
    use crate::input::load::{CaseFile, Loader, Options};

    /// `FIXED | ROW KEYS | COLUMNS`, then each row's labels and the positions of its probes.
    fn draw(request: &str, filter: Option<&str>) -> Vec<String> {
        let text = format!("workloads: {{a: {{}}, b: {{}}}}\nrequests: [{{{request}}}]");
        let file = CaseFile::in_memory("case", "grid.case.yaml", text);
        let prepared = prepare(&Loader::new(Options::default()), &file).unwrap();
        let prepared = select(vec![prepared], filter).unwrap().remove(0);
        let grid = Grid::new(&prepared, prepared.plan.matrices[0].probes.clone(), |_| false);
        let fixed: Vec<_> =
            grid.fixed.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let heading = [fixed.join(" "), grid.row_keys.join(" "), grid.columns.join(" ")];
        let rows = grid.rows.iter().map(|row| {
            let cells =
                row.cells.iter().map(|index| index.map_or("-".into(), |index| index.to_string()));
            row.labels.iter().cloned().chain(cells).collect::<Vec<_>>().join(" ")
        });
        [heading.join("|")].into_iter().chain(rows).collect()
    }

    #[rstest]
    #[case::one_probe("from: n/x, to: a", None, &["from=n/x to=a:8080||", "0"])]
    #[case::a_stated_key_is_named(
        "from: n/x, to: a, method: PUT, path: /", None, &["from=n/x to=a:8080 method=PUT||", "0"]
    )]
    #[case::one_key_runs_down(
        "from: n/x, to: a, path: [/p, /q]", None, &["from=n/x to=a:8080|path|", "/p 0", "/q 1"]
    )]
    #[case::the_last_key_runs_across(
        "from: [n/x, n/y], to: a, method: [GET, PUT]",
        None,
        &["to=a:8080|from|method=GET method=PUT", "n/x 0 1", "n/y 2 3"]
    )]
    #[case::the_host_follows_from_the_target(
        "from: n/x, to: [a, b]", None, &["from=n/x|to|", "a:8080 0", "b:8080 1"]
    )]
    #[case::a_repeat_gets_a_row(
        "from: n/x, to: a, path: [/p, /q, /p]",
        None,
        &["from=n/x to=a:8080|path|", "/p 0", "/q 1", "/p 2"]
    )]
    #[case::a_filter_leaves_holes(
        "from: [n/x, n/z], to: a, path: [/p, /z]",
        Some("/z"),
        &["to=a:8080|from|path=/z path=/p", "n/x 0 -", "n/z 2 1"]
    )]
    fn lays_out(#[case] request: &str, #[case] filter: Option<&str>, #[case] drawn: &[&str]) {
        assert_eq!(draw(request, filter), drawn);
    }

    #[rstest]
    #[case::as_many_as_fit(MAX_COLUMNS, "to=a:8080|from|path=/0")]
    #[case::one_more(MAX_COLUMNS + 1, "to=a:8080|path|from=n/x from=n/y")]
    fn a_long_list_runs_down(#[case] paths: usize, #[case] heading: &str) {
        let paths: Vec<_> = (0..paths).map(|n| format!("/{n}")).collect();
        let drawn = draw(&format!("from: [n/x, n/y], to: a, path: [{}]", paths.join(",")), None);
        assert!(drawn[0].starts_with(heading), "{drawn:?}");
    }
}
