//! Envoy's messages, made fit to print: short, on one line, and without keys.

const LONGEST: usize = 600;

/// One line of stderr, which is a JSON string if Envoy's logger wrote it.
pub(super) fn readable(line: &str) -> String {
    let text = serde_json::from_str(line).unwrap_or_else(|_| line.to_owned());
    let text = text.split("-----BEGIN").next().unwrap_or_default();
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(LONGEST).collect()
}

/// The reason, if this message says that an update was refused.
pub(super) fn refusal(message: &str) -> Option<&str> {
    let rest = message.strip_prefix("Filesystem config update ")?;
    Some(rest.split_once(": ")?.1)
}
