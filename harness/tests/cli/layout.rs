//! The import rules that keep the prediction and the observation independent of each other.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rstest::rstest;
use walkdir::WalkDir;

use crate::support::repo;

/// Each folder of `harness/src`, and the others that it may import besides `model`.
const IMPORTS: [(&str, &str); 11] = [
    ("model", ""),
    ("input", ""),
    ("mesh", "input"),
    ("plan", "input mesh"),
    ("predict", "input mesh"),
    ("analysis", "input mesh plan predict"),
    ("xds", "input mesh runtime"),
    ("runtime", ""),
    ("check", "input mesh plan predict analysis xds runtime"),
    ("report", "input mesh plan analysis check"),
    ("commands", "input mesh plan predict analysis xds runtime check report"),
];

/// A source file without its comments and its tests.
struct Source {
    /// Below `harness/src`.
    path: String,
    code: String,
}

impl Source {
    /// The top-level folders that it names.
    fn imports(&self) -> BTreeSet<String> {
        let depth = self.path.trim_end_matches("/mod.rs").split('/').count();
        named_from_root(&self.code, depth)
    }
}

fn sources(folder: &str) -> Vec<Source> {
    let root = PathBuf::from(repo("harness/src"));
    let mut sources = Vec::new();
    for entry in WalkDir::new(root.join(folder)) {
        let file = entry.unwrap().into_path();
        let path = file.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        if path.ends_with(".rs") && !path.split(['/', '.']).any(|part| part == "tests") {
            let text = std::fs::read_to_string(&file).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            sources.push(Source { path, code: code.join("\n") });
        }
    }
    assert!(!sources.is_empty(), "there is no folder {folder}");
    sources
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

#[test]
fn every_folder_has_an_import_rule() {
    let entries = std::fs::read_dir(repo("harness/src")).unwrap();
    let found: BTreeSet<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    let ruled = IMPORTS.iter().map(|(folder, _)| *folder).chain(["lib.rs", "main.rs"]);
    assert_eq!(found, ruled.map(String::from).collect());
}

#[test]
fn a_folder_imports_only_what_its_rule_allows() {
    let mut broken = Vec::new();
    for (folder, others) in IMPORTS {
        let allowed: Vec<_> = others.split(' ').chain(["model", folder]).collect();
        for source in sources(folder) {
            let imports = source.imports();
            let forbidden = imports.iter().filter(|name| !allowed.contains(&name.as_str()));
            broken.extend(forbidden.map(|name| format!("{} imports {name}", source.path)));
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[rstest]
#[case::the_prediction_reads_no_envoy_config("predict", &["ProxyConfig", "proxy_config"])]
#[case::the_analysis_reads_no_envoy_config("analysis", &["ProxyConfig", "proxy_config"])]
#[case::what_both_sides_share_follows_no_request("mesh", &["Probe", "HttpRequest"])]
#[case::the_runtime_sees_no_answer_but_envoys("runtime", &["Expectation", "ExpectedVerdict", "Predict"])]
fn a_folder_never_names(#[case] folder: &str, #[case] names: &[&str]) {
    assert_absent(folder, names);
}

#[test]
fn what_istiod_is_served_does_not_come_from_the_model() {
    assert!(sources("xds/istiod").iter().all(|source| !source.imports().contains("mesh")));
}

#[test]
fn a_source_of_config_uses_the_runtime_only_to_start_istiod() {
    for Source { path, code } in sources("xds") {
        let launches =
            code.matches("runtime::launch").count() * usize::from(path.starts_with("xds/istiod"));
        assert_eq!(code.matches("crate::runtime").count(), launches, "{path}");
    }
}

fn assert_absent(folder: &str, names: &[&str]) {
    for Source { path, code } in sources(folder) {
        for name in names {
            assert!(!code.contains(name), "{path} names {name}");
        }
    }
}

#[rstest]
fn a_pure_folder_does_no_io(
    #[values("model", "input", "mesh", "plan", "predict", "analysis")] folder: &str,
) {
    let files = (folder != "input").then_some("fs::");
    let names =
        ["async ", "tokio", "TcpStream", "TcpListener", "process::"].into_iter().chain(files);
    assert_absent(folder, &Vec::from_iter(names));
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
