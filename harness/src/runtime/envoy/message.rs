//! Envoy's messages, made fit to print: short, on one line, and without keys.

use crate::model::Credentials;
use crate::runtime::launch::error_text::one_line;

const CONSTRAINT: &str = "Proto constraint validation failed";
/// A message is cut at the first of these: the start of an echoed JSON file, or of anything that
/// can carry a key.
const CUTS: [&str; 6] = [
    ": {\"",
    "-----BEGIN",
    "inline_string: \"",
    "inline_bytes: \"",
    "inline_string\"",
    "inline_bytes\"",
];

/// The reason, if this message says that an update was refused.
pub(super) fn refusal(message: &str) -> Option<&str> {
    if let Some(rest) = message.strip_prefix("Filesystem config update failure: ") {
        // It starts with the path of a temporary file.
        return Some(rest.split_once(".json, ").map_or(rest, |(_, reason)| reason));
    }
    message.strip_prefix("Filesystem config update rejected: ")
}

/// Envoy echoes the configuration that it refuses, keys and tokens included.
pub(super) fn readable(message: &str) -> String {
    let message = without_proto_echo(message);
    let end = CUTS.iter().filter_map(|cut| message.find(cut)).min().unwrap_or(message.len());
    Credentials::default().masked_message(&one_line(&message[..end]))
}

/// A failed constraint reads `[WHAT WAS BEING DONE: ]ECHO: CONSTRAINT (WHY)`, once per resource.
fn without_proto_echo(message: &str) -> String {
    let Some((before, after)) = message.split_once(CONSTRAINT) else {
        return message.to_owned();
    };
    let why = after.lines().next().unwrap_or_default();
    match before.split_once(": ") {
        Some((doing, _)) if doing.contains(' ') && !doing.contains('\n') => {
            format!("{doing}: {CONSTRAINT}{why}")
        }
        _ => format!("{CONSTRAINT}{why}"),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::spacing("no  such\nfield:\t'a'\n", "no such field: 'a'")]
    #[case::terminal_escape("a\x1b[2Jb", "a [2Jb")]
    #[case::json_echo(r#"Unable to parse (why): {"key":"KEY"}"#, "Unable to parse (why)")]
    #[case::proto_echo(
        "name: \"l\"\nkey: \"KEY\"\n: Proto constraint validation failed (why)",
        "Proto constraint validation failed (why)"
    )]
    #[case::marked_proto_echo(
        "goo.gle/debugonly \nkey: \"KEY\"\n: Proto constraint validation failed (why)",
        "Proto constraint validation failed (why)"
    )]
    #[case::two_resources(
        "Error adding l: a {\n}\n: Proto constraint validation failed (why)\nm: key: \"KEY\"\n",
        "Error adding l: Proto constraint validation failed (why)"
    )]
    #[case::pem_anywhere("bad -----BEGIN PRIVATE KEY-----\nKEY", "bad")]
    #[case::bytes_anywhere("bad inline_bytes: \"KEY\"", "bad")]
    #[case::token_in_a_matcher("bad regex: Bearer (KEY", "bad regex: Bearer <masked:f1de>")]
    #[case::field_path("at key.inline_bytes: bad base64", "at key.inline_bytes: bad base64")]
    fn trims(#[case] message: &str, #[case] printed: &str) {
        assert_eq!(readable(message), printed);
    }
}
