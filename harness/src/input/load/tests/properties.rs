//! No input panics the loaders, or what is built straight from their output.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::{Admission, read};
use crate::input::load::assemble::{LoadedFile, assemble};
use crate::input::load::files::{CASE_SUFFIXES, walk};
use crate::mesh::Mesh;
use crate::model::source::{Diagnostics, render};

/// What YAML, or one of the readers, gives a meaning.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "", " ", "\n", "\r", "\t", "\n---\n", "- ", ": ", "? ", ",", "[", "]", "{", "}", "[]", "{}", "'", "\"", "#", "|\n ",
    "&a ", "*a", "<<: ", "!!str ", "!x ", "{{ .a }}", "null", "0", "-1", "65536", "1e999", "99999999999999999999", "on",
    "é", "\u{feff}", "\u{1f600}", "\u{85}", "/", "*", ".", ":", "::", "{**}", "items", "kind", "spec", "anyone",
    "everywhere", "unmeshed", "none", "gateway", "external", "request.headers[", "except", "via", "direct",
];

static SUITE: LazyLock<Vec<String>> = LazyLock::new(|| {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/cases");
    let files = walk(folder.as_ref(), CASE_SUFFIXES).unwrap();
    files.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
});

fn load(text: &str) -> Result<(), Diagnostics> {
    let stream = read(text, Admission::Report)?;
    let namespace = stream.namespace.clone();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/cases/absent").into();
    let input = assemble(&[LoadedFile { folder, stream: stream.into() }], &namespace, &[], None)?;
    let mesh = Mesh::build(&input)?;
    input
        .cases
        .iter()
        .try_for_each(|case| crate::plan::expand(&mesh, case, Default::default()).map(drop))
}

fn loads_or_says_why(text: &str) {
    if let Err(errors) = load(text) {
        assert!(!errors.is_empty());
        for error in errors.iter().take(5) {
            assert!(render(error).contains("error"));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text(characters in prop::collection::vec(any::<char>(), 0..80)) {
        loads_or_says_why(&String::from_iter(characters));
    }

    #[test]
    fn any_run_of_syntax(pieces in prop::collection::vec(select(PIECES), 0..30)) {
        loads_or_says_why(&pieces.concat());
    }

    #[test]
    fn any_case_with_words_replaced(
        case: Index,
        edits in prop::collection::vec((any::<Index>(), any::<Index>(), select(PIECES), any::<bool>()), 1..4),
    ) {
        let text = case.get(&SUITE);
        let words: Vec<_> = text.split(|c| " \n,:[]{}".contains(c)).filter(|word| !word.is_empty()).collect();
        let mut text = text.clone();
        for (old, new, piece, from_the_case) in edits {
            let (old, new) = (*old.get(&words), if from_the_case { *new.get(&words) } else { piece });
            text = text.replacen(old, new, 1);
        }
        loads_or_says_why(&text);
    }
}

/// A big file is scanned on a thread of its own.
#[rstest::rstest]
#[case::sound("kind: List\nitems: []")]
#[case::syntax_errors("a: [1\n---\nb: 'x\n---\nc: {d: 1]")]
#[case::an_error_in_the_middle_of_a_document("[k]: v\nrest: [1, 2]\n---\n{k: v}: w\n---\nx: [")]
#[case::past_a_limit(&"[".repeat(200))]
fn a_long_comment_after_a_text_changes_no_message(#[case] text: &str) {
    let messages = |padding: usize| {
        let errors = load(&format!("{text}\n---\n#{}\n", "x".repeat(padding))).err();
        Vec::from_iter(
            errors
                .into_iter()
                .flatten()
                .map(|error| (error.message, error.span.map(|span| span.line))),
        )
    };
    assert_eq!(messages(100_000), messages(1));
    assert_eq!(messages(1).is_empty(), text.starts_with("kind"));
}
