//! One matrix laid out in rows and columns.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::judge::Subject;
use crate::model::{Probe, Word};

/// More columns than this do not fit a terminal.
const MAX_COLUMNS: usize = 8;

/// The keys that vary head the rows, but for one, whose values head the columns.
pub(crate) struct Grid {
    /// The first probe's `from` and `to`, where they are the same throughout.
    pub fixed: Vec<(&'static str, String)>,
    pub row_keys: Vec<&'static str>,
    /// Each `key=value`; a single empty one when no key is laid across.
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
}

/// The probes that agree on every row key.
pub(crate) struct Row {
    pub labels: Vec<String>,
    /// By column, the probe's position in its case.
    pub cells: Vec<Option<usize>>,
}

type Read = fn(&Probe) -> String;

const KEYS: [(&str, Read); 14] = [
    ("from", |it| it.from.name.to_string()),
    ("via", |it| it.via.as_ref().map_or("", |via| &via.name).into()),
    ("to", |it| it.to.name.to_string()),
    ("direct", |it| it.direct.to_string()),
    ("protocol", |it| it.protocol.word().into()),
    ("method", |it| it.method.to_string()),
    ("path", |it| it.path.to_string()),
    ("host", |it| it.host.to_string()),
    ("headers", |it| {
        let pairs = it.headers.iter().map(|(name, value)| format!("{name}: {value}"));
        pairs.collect::<Vec<_>>().join(", ")
    }),
    ("token", |it| it.token.as_ref().map_or("none", |token| &token.name).into()),
    ("ip", |it| it.ip.to_string()),
    ("sni", |it| it.sni.to_string()),
    ("cert", |it| it.cert.word().into()),
    ("authorizer", |it| it.authorizer.word().into()),
];

impl Grid {
    pub fn new(subject: &Subject, range: Range<usize>) -> Self {
        let probes = || subject.plan.probes[range.clone()].iter().map(|planned| &planned.probe);
        // A key earns its place by telling apart probes that the earlier keys do not. That leaves
        // out what only follows from them, such as each target's default host.
        let (mut varying, mut fixed) = (Vec::new(), Vec::new());
        let (mut classes, mut distinct) = (vec![0; range.len()], 1);
        for (key, read) in KEYS {
            let mut seen = HashMap::new();
            for (class, probe) in classes.iter_mut().zip(probes()) {
                let next = seen.len();
                *class = *seen.entry((*class, read(probe))).or_insert(next);
            }
            if seen.len() > distinct {
                distinct = seen.len();
                varying.push((key, read));
            } else if matches!(key, "from" | "via" | "to") {
                fixed.extend(
                    probes().next().map(read).filter(|it| !it.is_empty()).map(|it| (key, it)),
                );
            }
        }

        let fits = |read: Read| probes().map(read).collect::<HashSet<_>>().len() <= MAX_COLUMNS;
        let across =
            varying.iter().rposition(|(_, read)| fits(*read)).filter(|_| varying.len() > 1);
        let across = across.map(|place| varying.remove(place));
        let row_keys = varying.iter().map(|(key, _)| *key).collect();
        let mut grid = Self { fixed, row_keys, columns: Vec::new(), rows: Vec::new() };
        let mut places = HashMap::new();
        for (index, probe) in range.clone().zip(probes()) {
            let heading = across.map(|(key, read)| format!("{key}={}", read(probe)));
            let labels: Vec<_> = varying.iter().map(|(_, read)| read(probe)).collect();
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
        let column = self.columns.iter().position(|it| *it == heading).unwrap_or_else(|| {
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
