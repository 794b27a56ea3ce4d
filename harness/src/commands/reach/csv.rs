//! The edges for a spreadsheet.

use super::{Reach, Row};
use crate::model::source::printable;

const HEADING: [&str; 10] =
    ["from", "to", "via", "direct", "when", "policy", "rule", "witness", "confirmed", "simulated"];

pub(super) fn table(reach: &Reach) -> String {
    let cells = |row: Row| {
        let (edge, rule) = (row.edge, row.edge.rule.as_ref());
        [
            edge.from.to_string(),
            edge.to.clone(),
            edge.via.as_deref().unwrap_or_default().into(),
            edge.direct.to_string(),
            edge.when.clone(),
            rule.map(|rule| rule.policy.to_string()).unwrap_or_default(),
            rule.map(|rule| rule.index.to_string()).unwrap_or_default(),
            row.witness.planned.id.clone(),
            row.is_confirmed().map(|confirmed| confirmed.to_string()).unwrap_or_default(),
            row.is_simulated().to_string(),
        ]
    };
    let rows = [HEADING.map(String::from)].into_iter().chain(reach.rows().map(cells));
    rows.map(|cells| cells.map(|text| cell(&text)).join(",") + "\r\n").collect()
}

/// A spreadsheet takes a cell that starts like a formula for one, even in quotes.
fn cell(text: &str) -> String {
    let text = printable(text);
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case::plain("GET /a, b", r#""GET /a, b""#)]
    #[case::quote(r#"a"b"#, r#""a""b""#)]
    #[case::formula("=1+1", r#""'=1+1""#)]
    #[case::after_a_space(" @A1", r#""' @A1""#)]
    #[case::after_a_tab("\t-1\n", r#""\t-1\n""#)]
    fn a_cell_stays_text(#[case] text: &str, #[case] written: &str) {
        assert_eq!(super::cell(text), written);
    }
}
