//! Envoy's reason for rejecting a hand-written filter, without the listener that wraps it.

use crate::model::source::printable;

/// The reason, the field that it is about and, where the reason quotes a word of `file`, its line.
pub(super) fn readable(message: &str, file: &str) -> Vec<String> {
    let (reason, field) =
        of_parser(message).or_else(|| of_validator(message)).unwrap_or_else(|| {
            let own = after(message, "listener(s) ").and_then(|rest| after(rest, ": "));
            (own.unwrap_or(message), String::new())
        });
    let mut lines = vec![reason.to_owned()];
    lines.extend((!field.is_empty()).then(|| format!("in {field}")));
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let line = reason.split('\'').nth(1).and_then(|word| {
        let has_word = |code: &str| code.split(|c| !is_word(c)).any(|token| token == word);
        (1..).zip(file.lines()).find(|(_, line)| line.split('#').next().is_some_and(has_word))
    });
    lines.extend(line.map(|(number, text)| format!("line {number}: {}", text.trim())));
    lines.iter().map(|line| printable(line).into()).collect()
}

fn after<'t>(text: &'t str, mark: &str) -> Option<&'t str> {
    text.split_once(mark).map(|(_, rest)| rest)
}

/// `(INVALID_ARGUMENT: [invalid JSON in TYPE @ PATH: message TYPE, near 1:2 (offset 1): ]WHY)`.
fn of_parser(message: &str) -> Option<(&str, String)> {
    let text = after(message, "INVALID_ARGUMENT: ")?.trim_end_matches(" has unknown fields");
    let text = text.strip_suffix(')').unwrap_or(text);
    let Some((place, rest)) = text.split_once("(offset ") else {
        return Some((text, String::new()));
    };
    let field = place.rsplit_once("<any>").and_then(|(_, path)| path.split(':').next());
    Some((after(rest, "): ")?, field.unwrap_or_default().trim_start_matches('.').into()))
}

/// `(TYPEValidationError.FIELD: ... | caused by TYPEValidationError.FIELD: WHY)`.
fn of_validator(message: &str) -> Option<(&str, String)> {
    let text = after(message, "Proto constraint validation failed (")?.strip_suffix(')')?;
    let links =
        text.split(" | caused by ").map(|link| after(link, "ValidationError.")?.split_once(": "));
    let (fields, reasons): (Vec<_>, Vec<_>) = links.collect::<Option<_>>()?;
    Some((reasons.last()?, fields.join(".")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_of_an_unknown_shape_is_kept_whole() {
        assert_eq!(readable("no luck (at all)", "luck: 1"), ["no luck (at all)"]);
    }
}
