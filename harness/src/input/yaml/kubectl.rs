//! Values as kubectl turns them into JSON, by the rules of YAML 1.1.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::Number;

use super::Cursor;
use super::node::{MapEntry, Style, Value};
use crate::model::source::{Diagnostic, quoted};

impl Cursor<'_> {
    /// The whole value as compact JSON, in written order. Nothing is reported.
    pub fn kubectl_json(self) -> String {
        serde_json::to_string(&AsKubectl(self)).unwrap_or_default()
    }

    /// Reports the keys of a map that kubectl would spell in another way, as `on` becomes `true`.
    pub fn insist_on_text_keys(self) -> Self {
        for entry in self.raw_entries() {
            let read_as = key(entry);
            if read_as != entry.key {
                let message =
                    format!("kubectl reads the key {} as `{read_as}`", quoted(&entry.key));
                let span = self.of(entry).key_span();
                self.reader.report(Diagnostic::at(&span, message).help("put it in quotes"));
            }
        }
        self
    }
}

fn key<'e>(entry: &'e MapEntry) -> Cow<'e, str> {
    let plain = Some(&*entry.key).filter(|_| entry.key_style == Style::Plain);
    let as_boolean = plain.and_then(boolean).map(|value| value.to_string());
    let respelt = as_boolean.or_else(|| Some(number(plain?)?.to_string()));
    respelt.map_or(Cow::Borrowed(&entry.key), Cow::Owned)
}

struct AsKubectl<'r>(Cursor<'r>);

impl Serialize for AsKubectl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.value() {
            None => serializer.serialize_unit(),
            Some(Value::List(_)) => serializer.collect_seq(self.0.list().map(Self)),
            Some(Value::Map(entries)) => serializer
                .collect_map(entries.iter().map(|entry| (key(entry), Self(self.0.of(entry))))),
            Some(Value::Scalar(text, Style::Plain)) => match (boolean(text), number(text)) {
                (Some(boolean), _) => serializer.serialize_bool(boolean),
                (_, Some(number)) => number.serialize(serializer),
                _ => serializer.serialize_str(text),
            },
            Some(Value::Scalar(text, _)) => serializer.serialize_str(text),
        }
    }
}

pub(super) fn boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Some(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(false)
        }
        _ => None,
    }
}

/// A finite number. Kubernetes leaves YAML 1.1's base-60 numbers and dates as strings.
pub(super) fn number(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let digits = unsigned.replace('_', "").to_ascii_lowercase();
    let in_radix = |(prefix, radix)| {
        let digits = digits.strip_prefix(prefix).filter(|digits| !digits.starts_with('+'))?;
        Number::from_i128(i128::from(u64::from_str_radix(digits, radix).ok()?) * i128::from(sign))
    };
    let radixes = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
    radixes.into_iter().find_map(in_radix).or_else(|| {
        let float = digits.parse::<f64>().ok()? * f64::from(sign);
        // Go writes a float with no fraction as an integer.
        let is_whole = float.fract() == 0.0 && float.abs() < 1e15;
        if is_whole { Some((float as i64).into()) } else { Number::from_f64(float) }
    })
}
