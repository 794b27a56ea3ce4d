//! More columns on each line of evidence, which say what a request was when no probe does.

use serde_json::Value;

use super::entry_listener::CONNECTION_STATE;
use crate::model::Text;

/// Ends the evidence. The path comes last, since only it can hold a tab.
const DIVIDER: &str = "\t|\t";
const COLUMNS: &str = "%DOWNSTREAM_PEER_URI_SAN%\t%RESPONSE_CODE%\t%REQ(:METHOD)%\t%REQ(:PATH)%";

/// What one listener saw of a request or a connection.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct RequestColumns {
    /// The URI in the client's certificate.
    pub peer: Option<Text>,
    pub status: Option<u16>,
    pub method: Option<Text>,
    /// After normalization, as the rules saw it.
    pub path: Option<Text>,
}

impl RequestColumns {
    /// Adds the columns to every log of evidence in `config`.
    pub fn add_to(config: &mut Value) {
        match config {
            Value::Array(items) => items.iter_mut().for_each(Self::add_to),
            Value::Object(fields) => {
                for (name, value) in fields {
                    if name == "log_format"
                        && let Some(Value::String(format)) =
                            value.pointer_mut("/text_format_source/inline_string")
                        && format.contains(CONNECTION_STATE)
                    {
                        *format = format!("{}{DIVIDER}{COLUMNS}\n", format.trim_end_matches('\n'));
                    }
                    Self::add_to(value);
                }
            }
            _ => {}
        }
    }

    /// A line without its caption, and the caption.
    pub fn split(line: &str) -> (&str, Self) {
        let (evidence, caption) = line.split_once(DIVIDER).unwrap_or((line, ""));
        let mut columns = caption.splitn(4, '\t');
        let mut next = || columns.next().filter(|it| !matches!(*it, "" | "-"));
        let caption = Self {
            peer: next().map(Text::from),
            status: next().and_then(|code| code.parse().ok()).filter(|code| *code != 0),
            method: next().map(Text::from),
            path: next().map(Text::from),
        };
        (evidence, caption)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_pass_for_evidence() {
        let (evidence, caption) = RequestColumns::split("a\tb\t|\t-\t403\tGET\t/x\t|\tdenied");
        assert_eq!(evidence, "a\tb");
        assert_eq!((caption.peer, caption.status), (None, Some(403)));
        assert_eq!(caption.path.as_deref(), Some("/x\t|\tdenied"));
    }
}
