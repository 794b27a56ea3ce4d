//! Which text may hold a secret. It is judged as text, since a file with a syntax error has no tree.

use crate::model::credentials::{Credentials, masked_host};

/// Whether a whole document may be a Secret, or hold a private key.
pub(super) fn may_hold_secret(document: &str) -> bool {
    let is_secret =
        |kind: &str| kind.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("secret"));
    let has = |key| values_of(key, document).next().is_some();
    // A Gateway's `certificateRefs` name Secrets, and hold none.
    let only_refers = document.contains("ertificateRefs")
        && values_of("data", &document.replace("metadata", "")).next().is_none();
    values_of("kind", document).any(is_secret) && !only_refers
        || has("stringData")
        || document.contains("PRIVATE KEY")
        || (has("kty") && (has("\"d") || has("\"k")))
}

/// What follows each `KEY:` in `text`, however the two are quoted.
pub(super) fn values_of<'t>(key: &'t str, text: &'t str) -> impl Iterator<Item = &'t str> {
    let filler = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '\\');
    text.match_indices(key).filter_map(move |(at, _)| {
        let value = text[at + key.len()..].trim_start_matches(filler).strip_prefix(':')?;
        Some(value.trim_start_matches(filler))
    })
}

/// Keys whose values are free text that often holds a password, in lower case without `-` and `_`.
const FREE_TEXT_KEYS: &[&str] = &[
    "env",
    "value",
    "args",
    "command",
    "data",
    "binarydata",
    "httpheaders",
    "proxymetadata",
    "environmentvariables",
    "pluginconfig",
    "includeadditionalheadersincheck",
    "lastappliedconfiguration",
    "jwks",
];

/// Keys of policies and cases that are named like a credential, and only refer to one.
const REFERENCES: &[&str] = &["key", "tokens", "fromcookies", "credentialname", "secretname"];

/// Whether the last of `lines` may show a secret. The others are the lines that it is nested in.
pub(super) fn may_show_secret(lines: &[&str]) -> bool {
    let keys: Vec<_> = lines.iter().flat_map(|line| keys(line)).collect();
    let has = |wanted: &str| keys.iter().any(|key| key.name == wanted);
    let is_secret = |key: &Key| match &*key.name {
        // The mesh ConfigMap's own keys decide.
        "data" => !has("mesh"),
        // A route's match on the path alone.
        "value" if has("matches") && has("path") => {
            keys.iter().any(|key| key.name.contains("header") || key.name == "queryparams")
        }
        // In a case's request it names one of the case's `tokens`.
        "token" if key.separator == ':' && (has("requests") || has("from")) => has("headers"),
        name if REFERENCES.contains(&name) && key.separator == ':' => has("headers"),
        name => FREE_TEXT_KEYS.contains(&name) || (is_credential(name) && !key.is_switch),
    };
    keys.iter().any(is_secret) || lines.last().is_some_and(|line| looks_like_credential(line))
}

/// Whether `line` has a policy's condition on a header that carries a credential.
pub(super) fn tests_credential_header(line: &str) -> bool {
    let mut names =
        line.split("request.headers[").skip(1).filter_map(|rest| rest.split(']').next());
    names.any(is_credential)
}

fn is_credential(name: &str) -> bool {
    Credentials::default().is_credential(name)
}

fn normalized(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

/// A word before a `:` or an `=`.
struct Key {
    name: String,
    separator: char,
    /// Whether its value is `true` or `false`.
    is_switch: bool,
}

fn keys(line: &str) -> impl Iterator<Item = Key> {
    line.match_indices([':', '=']).map(|(at, separator)| {
        let before = line[..at].trim_end_matches([' ', '"', '\'', '\\']);
        let word =
            before.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_').next();
        let value = line[at + 1..].trim_start().split([' ', ',', '}']).next();
        Key {
            name: normalized(word.unwrap_or_default()),
            separator: if separator == ":" { ':' } else { '=' },
            is_switch: matches!(value, Some("true" | "false")),
        }
    })
}

/// An HTTP credential, a JWT, a URL with a user's name in it, or a host with a password.
fn looks_like_credential(line: &str) -> bool {
    let lower = line.to_ascii_lowercase();
    let follows = |scheme| {
        lower
            .split(scheme)
            .skip(1)
            .any(|rest| rest.starts_with(|c: char| c.is_ascii_alphanumeric()))
    };
    let has_user = |rest: &str| rest.split([' ', ',']).next().is_some_and(|url| url.contains('@'));
    follows("bearer ")
        || follows("basic ")
        || line.contains("eyJ")
        || line.split("://").skip(1).any(has_user)
        || line.split([' ', ',']).any(|word| masked_host(word) != word)
}
