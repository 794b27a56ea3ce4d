//! The YAML writer. What it writes reads back as the same value, here and in kubectl.

use std::fmt::Display;

use serde_json::Value as Json;

/// Words that YAML 1.1 or 1.2 reads as something other than text.
const NOT_TEXT: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];

/// The longest line of [`block`], where a value can be broken.
const BLOCK_WIDTH: usize = 108;

/// Text, in quotes unless it is a plain word or path. The result is printable ASCII.
pub(crate) fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
        && !NOT_TEXT.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain {
        return text.into();
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        ' '..='~' => c.into(),
        '\0'..='\u{ffff}' => format!("\\u{:04x}", c as u32),
        _ => format!("\\U{:08x}", c as u32),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// A value on one line.
pub(crate) fn flow(value: &Json) -> String {
    match value {
        Json::String(text) => scalar(text),
        Json::Array(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
        }
        Json::Object(fields) => map(fields.iter().map(|(key, value)| (scalar(key), flow(value)))),
        _ => value.to_string(),
    }
}

/// A map on one line, in the order given, from keys and values that are already YAML.
pub(crate) fn map(fields: impl IntoIterator<Item = (impl Display, String)>) -> String {
    let fields: Vec<_> = fields.into_iter().map(|(key, value)| format!("{key}: {value}")).collect();
    format!("{{{}}}", fields.join(", "))
}

/// A stream of documents. The first two levels of a map take a line for each entry.
pub(crate) fn documents(documents: &[Json]) -> String {
    let document = |document: &Json| match document.as_object() {
        Some(fields) if !fields.is_empty() => fields.iter().map(block_entry).collect(),
        _ => flow(document) + "\n",
    };
    documents.iter().map(document).collect::<Vec<_>>().join("---\n")
}

fn block_entry((key, value): (&String, &Json)) -> String {
    let lines: String = match value {
        Json::Array(items) => items.iter().map(|item| format!("\n- {}", flow(item))).collect(),
        Json::Object(fields) => {
            let line = |(key, value): (&String, _)| format!("\n  {}: {}", scalar(key), flow(value));
            fields.iter().map(line).collect()
        }
        _ => String::new(),
    };
    let value = if lines.is_empty() { format!(" {}", flow(value)) } else { lines };
    format!("{}:{value}\n", scalar(key))
}

/// A value to read: each part on one line if that is short, and else a line for each of its own.
pub(crate) fn block(value: &Json) -> String {
    block_lines(value, 0).join("\n") + "\n"
}

fn block_lines(value: &Json, indent: usize) -> Vec<String> {
    let fits = |line: &str| indent + line.len() <= BLOCK_WIDTH;
    let nested = |value| block_lines(value, indent + 2).into_iter();
    let item = |item| {
        let marks = std::iter::once("- ").chain(std::iter::repeat("  "));
        marks.zip(nested(item)).map(|(mark, line)| format!("{mark}{line}"))
    };
    let field = |(key, value): (&String, _)| {
        let line = format!("{}: {}", scalar(key), flow(value));
        if fits(&line) || !has_parts(value) {
            return vec![line];
        }
        let below = nested(value).map(|line| format!("  {line}"));
        [format!("{}:", scalar(key))].into_iter().chain(below).collect()
    };
    let line = flow(value);
    match value {
        _ if fits(&line) || !has_parts(value) => vec![line],
        Json::Object(fields) => fields.iter().flat_map(field).collect(),
        _ => value.as_array().into_iter().flatten().flat_map(item).collect(),
    }
}

fn has_parts(value: &Json) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty())
        || value.as_object().is_some_and(|fields| !fields.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;
    use rstest::rstest;

    use super::*;
    use crate::input::yaml::{Piece, Reader, parse};
    use crate::model::source::SourceFile;

    #[rstest]
    #[case::word("orders", "orders")]
    #[case::path("/a/b.js", "/a/b.js")]
    #[case::port("orders:80", r#""orders:80""#)]
    #[case::boolean("On", r#""On""#)]
    #[case::number("1.10", r#""1.10""#)]
    #[case::empty("", r#""""#)]
    #[case::flow_syntax("a, b}", r#""a, b}""#)]
    #[case::line_break("a\n\"b\\", r#""a\u000a\"b\\""#)]
    #[case::beyond_ascii("é😀", r#""\u00e9\U0001f600""#)]
    fn text_stays_text(#[case] text: &str, #[case] written: &str) {
        assert_eq!(scalar(text), written);
    }

    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "a", "/", "0", "017", "0x1f", "1_000", "1.10", "1e3", "-1", ".inf", "12:30", "2026-01-31", "true", "No", "y", "oFF",
        "null", "~", "<<", "=", "*", "&a", "!a", "%", "@", "`", "- ", "? ", ": ", " #", "|", ">", "'", "\"", "\\", ",", "[",
        "}", "{{ .a }}", "---", "...", " ", "\t", "\n", "\r", "\0", "\u{1b}", "\u{7f}", "\u{85}", "\u{2028}", "\u{feff}", "items",
    ];

    fn values() -> impl Strategy<Value = Json> {
        let text = prop_oneof![
            4 => prop::collection::vec(select(PIECES), 0..3).prop_map(|pieces| pieces.concat()),
            1 => prop::collection::vec(any::<char>(), 0..6).prop_map(String::from_iter),
        ];
        let leaf = prop_oneof![
            6 => text.clone().prop_map(Json::from),
            1 => any::<i64>().prop_map(Json::from),
            1 => any::<i16>().prop_map(|whole| Json::from(f64::from(whole) + 0.25)),
            1 => any::<Option<bool>>().prop_map(Json::from),
        ];
        leaf.prop_recursive(4, 24, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Json::from),
                prop::collection::vec((text.clone(), inner), 0..4).prop_map(Json::from_iter),
            ]
        })
    }

    /// Each document, as case files read it and as kubectl does.
    fn read_back(text: &str) -> Vec<[Json; 2]> {
        let (reader, mut found) = (Reader::new(&SourceFile::new("test.yaml", text)), Vec::new());
        parse(text, &reader, &mut |node, piece| {
            if piece == Piece::Document {
                let document = reader.item(node, "the document");
                let by_kubectl = serde_json::from_str(&document.kubectl_json()).unwrap();
                found.push([document.json(), by_kubectl]);
            }
            false
        });
        reader.finish(found).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 500,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn what_is_written_reads_back(values in prop::collection::vec(values(), 1..3)) {
            let expected: Vec<_> = values.iter().map(|value| [value.clone(), value.clone()]).collect();
            prop_assert_eq!(&read_back(&documents(&values)), &expected);
            prop_assert_eq!(&read_back(&flow(&values[0])), &expected[..1]);
            prop_assert_eq!(&read_back(&block(&values[0])), &expected[..1]);
        }
    }
}
