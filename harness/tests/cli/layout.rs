//! The import rules that keep the prediction and the observation independent of each other.

use std::collections::BTreeSet;
use std::path::Path;

use rstest::rstest;
use walkdir::WalkDir;

use crate::support::repo;

/// Each file of a top-level module, without comments and tests, and its depth below the crate.
fn sources(module: &str) -> Vec<(String, usize)> {
    let root = repo("harness/src");
    let files = WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let source = |path: &Path| {
        let name = path.strip_prefix(&root).ok()?.to_str()?.strip_suffix(".rs")?;
        let parts: Vec<_> = name.split('/').filter(|part| *part != "mod").collect();
        (parts[0] == module && !parts.contains(&"tests")).then(|| {
            let text = std::fs::read_to_string(path).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            (code.join("\n"), parts.len())
        })
    };
    files.filter_map(|path| source(&path)).collect()
}

/// The first names of the paths that start at the crate's root.
fn named_from_root(code: &str, depth: usize) -> BTreeSet<String> {
    let code = code.replace(&"super::".repeat(depth), "crate::");
    let is_name = |c: char| c.is_alphanumeric() || c == '_' || c == '*';
    let name = |path: &str| path.trim_start().chars().take_while(|c| is_name(*c)).collect();
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        if !path.starts_with('{') {
            names.insert(name(path));
            continue;
        }
        let mut open = 0;
        for (at, c) in path.char_indices() {
            open += i32::from(c == '{') - i32::from(c == '}');
            match (open, c) {
                (0, _) => break,
                (1, '{' | ',') => _ = names.insert(name(&path[at + 1..])),
                _ => {}
            }
        }
    }
    names.remove("");
    names
}

/// Every other module that `module` uses, directly or through others.
fn reach(module: &str) -> BTreeSet<String> {
    let (mut reached, mut waiting) = (BTreeSet::new(), vec![module.to_owned()]);
    while let Some(next) = waiting.pop() {
        let sources = sources(&next);
        assert!(!sources.is_empty(), "{module} reaches `crate::{next}`, which is no module");
        let named = sources.iter().flat_map(|(code, depth)| named_from_root(code, *depth));
        waiting.extend(named.filter(|name| name != module && reached.insert(name.clone())));
    }
    reached
}

#[rstest]
#[case::predict("predict", &["translate", "rig", "envoy", "observe"])]
#[case::translate("translate", &["predict"])]
#[case::observe("observe", &["predict", "plan", "judge"])]
#[case::rig("rig", &["predict", "plan", "judge"])]
#[case::probe("probe", &["predict", "plan", "judge"])]
#[case::envoy("envoy", &["predict", "plan", "judge"])]
fn a_module_never_reaches(#[case] module: &str, #[case] forbidden: &[&str]) {
    let reached = reach(module);
    assert!(reached.contains("model"));
    for other in forbidden {
        assert!(!sources(other).is_empty(), "there is no module {other}");
        assert!(!reached.contains(*other), "{module} reaches {other}");
    }
}

#[rstest]
fn the_observing_side_names_no_expectation(
    #[values("observe", "rig", "probe", "envoy")] module: &str,
) {
    for (code, depth) in sources(module) {
        assert!(!code.contains("Expectation") && !code.contains("ExpectedVerdict"), "{code}");
        assert!(!named_from_root(&code, depth).contains("case"), "{code}");
    }
}

#[test]
fn the_model_imports_nothing() {
    assert_eq!(reach("model"), BTreeSet::new());
}

#[rstest]
#[case::plain("use crate::a::B;", &["a"])]
#[case::in_an_expression("let b = crate::a::b();", &["a"])]
#[case::grouped("use crate::{a::{x, y},\n b, c::Z};", &["a", "b", "c"])]
#[case::up_to_the_root("use super::super::a::B;", &["a"])]
#[case::sibling("use super::a::B;", &[])]
fn imports_are_found(#[case] code: &str, #[case] names: &[&str]) {
    assert!(named_from_root(code, 2).iter().eq(names));
}
