//! The findings as a comment on a pull request.

use super::finding::{Finding, in_words};
use super::{Outcome, Severity, view};
use crate::model::Keyword;
use crate::report::markdown::{Comment, Shown, code, prose};

pub(super) fn render(outcome: &Outcome, fail_on: Severity) -> String {
    let mut comment = Comment::new("lint", &view::summary(outcome));
    for &severity in Severity::ALL.iter().rev() {
        let findings = outcome.findings.iter().filter(|finding| finding.severity == severity);
        let shown = if severity >= fail_on { Shown::Open } else { Shown::Folded };
        let title = match severity {
            Severity::Error => "Errors",
            Severity::Warning => "Warnings",
            Severity::Note => "Notes",
        };
        comment.table(
            title,
            shown,
            ["Finding", "Where", "What is wrong", "Fix"],
            findings.map(row),
        );
    }
    comment.notes(&outcome.notes);
    comment.finish()
}

fn row(finding: &Finding) -> [String; 4] {
    let place = format!(
        "{}<br>{}",
        code(&finding.span.to_string()),
        code(&in_words(&finding.object, finding.rule))
    );
    let also = view::also(finding).map(|places| format!("<br>Also: {}", prose(&places)));
    let witness = finding
        .witness
        .as_ref()
        .map(|witness| format!("<br>Witness: {}", code(&view::request_entry(&witness.request))));
    let details = also.unwrap_or_default() + &witness.unwrap_or_default();
    [code(finding.id.keyword()), place, prose(&finding.message) + &details, prose(&finding.fix)]
}
