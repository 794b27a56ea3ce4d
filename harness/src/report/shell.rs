//! Commands that are printed for a user to paste.

use crate::model::source::printable;

/// The words as one line that a POSIX shell splits back into them.
pub(crate) fn shell_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(word).collect::<Vec<_>>().join(" ")
}

/// One word that a POSIX shell reads as `text`, and that is safe to show in a terminal.
pub(crate) fn word(text: &str) -> String {
    match shlex::try_quote(text) {
        Ok(quoted) if printable(text) == text => quoted.into_owned(),
        _ => format!("\"$({})\"", printf(text)),
    }
}

/// A command that writes `text`.
pub(crate) fn printf(text: &str) -> String {
    let escape = |(place, byte): (usize, u8)| match byte {
        b'\r' => r"\r".into(),
        b'\n' => r"\n".into(),
        b'%' => "%%".into(),
        b'-' if place == 0 => r"\055".into(),
        b' '..=b'~' if byte != b'\\' && byte != b'\'' => char::from(byte).into(),
        _ => format!(r"\{byte:03o}"),
    };
    format!("printf '{}'", text.bytes().enumerate().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::plain("/a")]
    #[case::quotes_and_substitutions("'\"$(exit 1)`exit 1`; *")]
    #[case::formats(r"%s%2F\n\\")]
    #[case::leading_dash("-v\tx")]
    #[case::terminal_controls("a\u{1b}[2J'\u{202e}$HOME\r\nb")]
    fn a_shell_reads_back_the_text(#[case] text: &str) {
        for command in [printf(text), format!("printf %s {}", word(text))] {
            assert_eq!(printable(&command), command);
            let output = std::process::Command::new("sh").args(["-c", &command]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), text, "{command}");
        }
    }
}
