//! A map under `headers`, multiplied out.

use std::collections::HashSet;

use super::requests::choices;
use super::{checked, refuse_omitted};
use crate::input::case::{check_header_name, check_header_value};
use crate::input::yaml::Cursor;
use crate::model::source::{Diagnostic, quoted};
use crate::model::{Headers, Text};

/// How many headers a case's lists may multiply into, over all of its sets of headers.
pub(super) const MAX_HEADERS: usize = 8_000_000;

/// One way to send a header: its value on each of its lines. No lines leave it out.
type Lines = Vec<Text>;

/// Every set of headers that `map` stands for. The last name varies fastest.
pub(super) fn sets(map: Cursor, budget: &mut usize) -> Vec<Headers> {
    let mut seen = HashSet::new();
    let mut columns: Vec<(Text, Vec<Lines>)> = Vec::new();
    for header in map.entries() {
        let report = |message| header.reader.report(Diagnostic::at(&header.key_span(), message));
        if header.is_omitted() {
            refuse_omitted(header);
            continue;
        }
        let Ok(name) = check_header_name(header.name).map_err(report) else { continue };
        if !seen.insert(name.clone()) {
            report(format!("the header {} is set twice; use `{{repeat: [a, b]}}`", quoted(&name)));
        }
        let ways: Vec<_> = choices(header).map(lines).collect();
        if !ways.is_empty() {
            columns.push((name, ways));
        }
    }

    let count = columns.iter().fold(1, |count: usize, (_, ways)| count.saturating_mul(ways.len()));
    let widest = |ways: &[Lines]| ways.iter().map(Vec::len).fold(1, usize::max);
    let width: usize = columns.iter().map(|(_, ways)| widest(ways)).sum();
    let Some(left) = budget.checked_sub(count.saturating_mul(width)) else {
        map.report(format!(
            "the lists under `headers` multiply into more than {MAX_HEADERS} headers"
        ));
        return Vec::new();
    };
    *budget = left;

    let set = |index: usize| {
        let mut stride = count;
        let mut set = Vec::with_capacity(width);
        for (name, ways) in &columns {
            stride /= ways.len();
            set.extend(
                ways[index / stride % ways.len()].iter().map(|value| (name.clone(), value.clone())),
            );
        }
        set.into()
    };
    (0..count).map(set).collect()
}

fn lines(way: Cursor) -> Lines {
    if !way.is_map() {
        return checked(way, check_header_value).into_iter().collect();
    }
    let repeated = choices(way.only(&["repeat"]).get("repeat").required());
    repeated.filter_map(|value| checked(value.required(), check_header_value)).collect()
}
