//! Values as YAML in flow style, which reads back as the same text and type.

use std::fmt::Display;

use serde_json::Value;

/// Words that YAML 1.1 or 1.2 reads as something other than text.
const NOT_TEXT: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];

pub(super) fn scalar(text: &str) -> String {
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

pub(super) fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) => map(fields.iter().map(|(key, it)| (scalar(key), flow(it)))),
        _ => value.to_string(),
    }
}

/// From keys and values that are already YAML.
pub(super) fn map(fields: impl IntoIterator<Item = (impl Display, String)>) -> String {
    let fields: Vec<_> = fields.into_iter().map(|(key, value)| format!("{key}: {value}")).collect();
    format!("{{{}}}", fields.join(", "))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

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
        assert_eq!(super::scalar(text), written);
    }
}
