//! Extra access log columns that describe the request, for requests that are sent by hand.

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
    /// Starts with [`DIVIDER`]. The path comes last, because only it can contain a tab.
    pub(super) const FORMAT: &str =
        "\t|\t%DOWNSTREAM_PEER_URI_SAN%\t%RESPONSE_CODE%\t%REQ(:METHOD)%\t%REQ(:PATH)%";

    /// A line without these columns, and the columns.
    pub fn split(line: &str) -> (&str, Self) {
        let (others, request) = line.split_once(DIVIDER).unwrap_or((line, ""));
        let mut columns = request.splitn(4, '\t');
        let mut next = || columns.next().filter(|column| !matches!(*column, "" | "-"));
        let request = Self {
            peer: next().map(Text::from),
            status: next().and_then(|code| code.parse().ok()).filter(|code| *code != 0),
            method: next().map(Text::from),
            path: next().map(Text::from),
        };
        (others, request)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_forge_the_other_columns() {
        let (others, request) = RequestColumns::split("a\tb\t|\t-\t403\tGET\t/x\t|\tdenied");
        assert_eq!(others, "a\tb");
        assert_eq!((request.peer, request.status), (None, Some(403)));
        assert_eq!(request.path.as_deref(), Some("/x\t|\tdenied"));
    }
}
