//! A probe's id read back from a saved result, as far as its path, its host and its headers.

use super::probe_id::push_word;
use crate::model::{Credentials, is_masked, masked_parameters};

/// The id with its credentials masked, if it has any that are not.
pub(crate) fn masked_id(id: &str, credentials: &Credentials) -> Option<String> {
    let (mut masked, mut copied) = (String::new(), 0);
    for Field { header, value, start, end } in fields(id) {
        let shown = match header {
            Some(name) => credentials.masked_value(name, &value),
            None => credentials.masked_path(&value),
        };
        if shown != value {
            masked.push_str(&id[copied..start]);
            push_word(&mut masked, &shown);
            copied = end;
        }
    }
    (copied > 0).then(|| masked + &id[copied..])
}

/// The headers and parameters whose values the id masks.
pub(crate) fn masked_names(id: &str) -> Vec<String> {
    let mut names = Vec::new();
    for Field { header, value, .. } in fields(id) {
        match header {
            Some(name) => names.extend(is_masked(&value).then(|| name.to_owned())),
            None => names.extend(masked_parameters(&value).map(String::from)),
        }
    }
    names
}

/// `path=VALUE`, `host=VALUE` or `headers.NAME=VALUE`.
struct Field<'a> {
    header: Option<&'a str>,
    value: String,
    /// Where the value is in the id, with its quotes.
    start: usize,
    end: usize,
}

fn fields(id: &str) -> impl Iterator<Item = Field<'_>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        loop {
            let start = end + id[end..].find('=')? + 1;
            let key = id[end..start - 1].rsplit(' ').next()?;
            let (value, length) = read_word(&id[start..]);
            end = start + length;
            let header = key.strip_prefix("headers.").or((key == "host").then_some(key));
            if header.is_some() || key == "path" {
                return Some(Field { header, value, start, end });
            }
        }
    })
}

/// The word that [`push_word`] wrote at the start of `text`, and how many bytes it takes there.
fn read_word(text: &str) -> (String, usize) {
    let Some(quoted) = text.strip_prefix('"') else {
        let word = text.split(' ').next().unwrap_or_default();
        return (word.into(), word.len());
    };
    let (mut word, mut rest) = (String::new(), quoted.chars());
    while let Some(next) = rest.next().filter(|next| *next != '"') {
        word.extend(if next == '\\' { unescape(&mut rest) } else { Some(next) });
    }
    (word, text.len() - rest.as_str().len())
}

/// What follows a backslash in Rust's `Debug` form of a string.
fn unescape(rest: &mut std::str::Chars) -> Option<char> {
    match rest.next()? {
        't' => Some('\t'),
        'u' => {
            let digits: String = rest.skip(1).take_while(|digit| *digit != '}').collect();
            char::from_u32(u32::from_str_radix(&digits, 16).ok()?)
        }
        // A request cannot contain a line break or a NUL.
        other => Some(other),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn id(path: &str, cookie: &str) -> String {
        let mut id = "a -> b:80 direct path=".to_owned();
        push_word(&mut id, path);
        id.push_str(" host=\"a headers.cookie=b\" headers.cookie=");
        push_word(&mut id, cookie);
        id + " token=alice #2"
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
        })]

        #[test]
        fn masking_an_id_gives_the_id_of_the_masked_request(
            secret in "[a =\"'\\\\\t\u{1b}\u{301}é&#u{}]{1,8}"
        ) {
            let (credentials, path) = (Credentials::default(), format!("/?token=x{secret}"));
            let wanted =
                id(&credentials.masked_path(&path), &credentials.masked_value("cookie", &secret));
            prop_assert_eq!(masked_id(&id(&path, &secret), &credentials), Some(wanted.clone()));
            prop_assert_eq!(masked_id(&wanted, &credentials), None);
            prop_assert_eq!(masked_names(&wanted), ["token", "cookie"]);
        }
    }
}
