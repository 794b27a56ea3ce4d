//! The findings as SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::Outcome;
use super::finding::{Finding, Id, in_words};
use crate::model::source::{Span, printable};

pub(super) fn document(outcome: &Outcome) -> Value {
    let ids =
        Vec::from_iter(outcome.findings.iter().map(|finding| finding.id).collect::<BTreeSet<_>>());
    let rule = |id: &Id| json!({"id": id, "shortDescription": {"text": id.summary()}});
    let folder = std::env::current_dir().unwrap_or_default();
    let result = |finding: &Finding| {
        let related = finding.also.iter().enumerate().map(|(index, place)| {
            let message = json!({"text": plain(&in_words(&place.object, place.rule))});
            json!({"id": index, "message": message, "physicalLocation": location(&place.span, &folder)})
        });
        json!({
            "ruleId": finding.id,
            "ruleIndex": ids.partition_point(|id| *id < finding.id),
            "level": finding.severity,
            "message": {"text": plain(&format!("{}. Fix: {}", finding.message, finding.fix))},
            "locations": [{
                "physicalLocation": location(&finding.span, &folder),
                "logicalLocations": [{"fullyQualifiedName": format!("{}/{}", finding.kind, finding.object)}],
            }],
            "relatedLocations": related.collect::<Vec<_>>(),
            "partialFingerprints": {"meshverdict/v1": finding.fingerprint()},
        })
    };
    let rules: Vec<_> = ids.iter().map(rule).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "meshverdict", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "columnKind": "unicodeCodePoints",
            "results": outcome.findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

/// In a message of SARIF, `[text](target)` is a link.
fn plain(text: &str) -> String {
    printable(text).replace('[', r"\[").replace(']', r"\]")
}

fn location(span: &Span, folder: &Path) -> Value {
    let region = json!({"startLine": span.line, "startColumn": span.column, "endColumn": span.column + span.width.max(1)});
    json!({"artifactLocation": {"uri": uri(&span.file.name, folder)}, "region": region})
}

/// Relative to `folder` where it can be, which is how code scanning finds a file.
fn uri(name: &str, folder: &Path) -> String {
    let path = Path::new(name);
    let path = [folder, Path::new(".")]
        .iter()
        .find_map(|start| path.strip_prefix(start).ok())
        .unwrap_or(path);
    let escape = |byte: &u8| match byte.is_ascii_alphanumeric() || b"-._~/".contains(byte) {
        true => char::from(*byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let scheme = if path.is_absolute() { "file://" } else { "" };
    format!(
        "{scheme}{}",
        path.as_os_str().as_encoded_bytes().iter().map(escape).collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::relative("./k8s/a b#.yaml", "k8s/a%20b%23.yaml")]
    #[case::inside("/repo/k8s/a.yaml", "k8s/a.yaml")]
    #[case::outside("/repository/a.yaml", "file:///repository/a.yaml")]
    #[case::colon("c:a.yaml", "c%3Aa.yaml")]
    fn a_file_is_a_uri(#[case] name: &str, #[case] wanted: &str) {
        assert_eq!(uri(name, Path::new("/repo")), wanted);
    }
}
