//! Envoy's reason for rejecting a hand-written filter, without the listener that wraps it.

use crate::model::proxy_config::camel_case;
use crate::model::source::printable;

/// The reason, the field that it is about and, where the reason quotes a word of `file`, its line.
pub(super) fn readable(message: &str, file: &str) -> Vec<String> {
    let (reason, field) =
        of_parser(message).or_else(|| of_validator(message)).unwrap_or_else(|| {
            let own = after(message, "listener(s) ").and_then(|rest| after(rest, ": "));
            (own.unwrap_or(message), String::new())
        });
    // Envoy was given each field's name in camel case.
    let written = reason.split('\'').nth(1).and_then(|quoted| {
        (1..).zip(file.lines()).find_map(|(number, line)| {
            let mut words =
                line.split('#').next()?.split(|c: char| !c.is_alphanumeric() && c != '_');
            let word = words.find(|word| *word == quoted || camel_case(word) == quoted)?;
            Some((reason.replacen(quoted, word, 1), format!("line {number}: {}", line.trim())))
        })
    });
    let (respelt, line) = written.unzip();
    let field = (!field.is_empty()).then(|| format!("in {field}"));
    let lines =
        Vec::from_iter([respelt.unwrap_or(reason.into())].into_iter().chain(field).chain(line));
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
