//! More columns on each line of evidence, which say what a request was when no probe does.

use crate::model::Text;

const DIVIDER: &str = "\t|\t";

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
    /// Starts with [`DIVIDER`]. The path comes last, since only it can hold a tab.
    pub(super) const FORMAT: &str =
        "\t|\t%DOWNSTREAM_PEER_URI_SAN%\t%RESPONSE_CODE%\t%REQ(:METHOD)%\t%REQ(:PATH)%";

    /// A line without these columns, and the columns.
    pub fn split(line: &str) -> (&str, Self) {
        let (evidence, request) = line.split_once(DIVIDER).unwrap_or((line, ""));
        let mut columns = request.splitn(4, '\t');
        let mut next = || columns.next().filter(|it| !matches!(*it, "" | "-"));
        let request = Self {
            peer: next().map(Text::from),
            status: next().and_then(|code| code.parse().ok()).filter(|code| *code != 0),
            method: next().map(Text::from),
            path: next().map(Text::from),
        };
        (evidence, request)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_pass_for_evidence() {
        let (evidence, request) = RequestColumns::split("a\tb\t|\t-\t403\tGET\t/x\t|\tdenied");
        assert_eq!(evidence, "a\tb");
        assert_eq!((request.peer, request.status), (None, Some(403)));
        assert_eq!(request.path.as_deref(), Some("/x\t|\tdenied"));
    }
}
