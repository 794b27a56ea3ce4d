//! Input past a limit is refused within a cap on memory and processor time.

use std::process::Command;

use rstest::rstest;

use crate::support::{BINARY, Ran, Sandbox};

const CASE: &str = "workloads: {web: }\nrequests:\n- {from: a/b, to: web}\n";

/// With 1 GB of address space and 30 seconds, which an unoptimized build is far within.
fn capped(sandbox: &Sandbox, arguments: &str) -> Ran {
    let script = format!("ulimit -v 1000000; ulimit -t 30; \"$0\" run --predict-only {arguments}");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, BINARY]).current_dir(sandbox.root()).output().unwrap().into()
}

fn list(count: usize, entry: &str) -> String {
    let entries: Vec<_> = (0..count).map(|index| entry.replace('#', &index.to_string())).collect();
    entries.join(", ")
}

fn laughs(use_of: fn(usize) -> String) -> String {
    let levels = (1..30).map(|level| format!("l{level}: &l{level} {}\n", use_of(level - 1)));
    format!("---\nl0: &l0 {{a: b}}\n{}", levels.collect::<String>())
}

#[rstest]
#[case::aliases(laughs(|below| format!("[*l{below}, *l{below}, *l{below}]")), "aliases expand to more than")]
#[case::merges(laughs(|below| format!("{{<<: [*l{below}, *l{below}]}}")), "aliases expand to more than")]
#[case::cycle("---\na: &a [*a]".into(), "inside its own anchor")]
#[case::flow_nesting(format!("---\n{}", "[".repeat(100_000)), "nested more than 120 deep")]
#[case::block_nesting(format!("---\n{}a", "- ".repeat(100_000)), "nested more than 120 deep")]
#[case::documents("---\n".repeat(1_000_000), "more than 1000000 documents")]
#[case::probes(
    format!("- {{from: [{}], to: web, path: [{}], host: [{}]}}", list(999, "a/b#"), list(999, "/#"), list(999, "h#")),
    "more than 5000000 probes"
)]
#[case::long_paths(
    format!("- {{from: [{}], to: web, path: [{}], host: [{}]}}", list(999, "a/b#"), list(9, &"/#".repeat(2000)), list(99, "h#")),
    "more than 512 MiB of text"
)]
#[case::headers(format!("- {{from: a/b, to: web, headers: {{{}}}}}", list(99, "h#: [a, b]")), "more than 8000000 headers")]
#[case::errors(format!("- {{{}}}", list(50_000, "k#: v")), "more errors")]
fn refuses(#[case] rest: String, #[case] words: &str) {
    let sandbox = Sandbox::with("a.case.yaml", format!("{CASE}{rest}"));
    capped(&sandbox, "a.case.yaml").exits(2).logs(words);
}

#[rstest]
#[case::callers(format!("from: [{}], to: w0", list(20_000, "anyone")))]
#[case::targets(format!("from: a/b, to: [{}]", list(20_000, "everywhere")))]
fn refuses_keywords_that_multiply(#[case] keys: String) {
    let case = format!("workloads: {{{}}}\nrequests: [{{{keys}}}]", list(5000, "w#: {}"));
    capped(&Sandbox::with("a.case.yaml", case), "a.case.yaml")
        .exits(2)
        .logs("more than 5000000 probes");
}

#[rstest]
#[case::file("large.case.yaml")]
#[case::standard_input("- < large.case.yaml")]
fn refuses_a_large_file(#[case] arguments: &str) {
    let sandbox = Sandbox::new();
    let file = std::fs::File::create(sandbox.path("large.case.yaml")).unwrap();
    file.set_len((256 << 20) + 1).unwrap();
    capped(&sandbox, arguments).exits(2).logs("is larger than 256 MiB");
}

#[test]
fn loops_of_links_and_includes_end() {
    let sandbox = Sandbox::with("a.case.yaml", format!("{CASE}include: [b.case.yaml, k8s]"));
    sandbox.write("b.case.yaml", "include: a.case.yaml");
    sandbox.write("k8s/policy.yaml", super::policy("a", ""));
    std::os::unix::fs::symlink(".", sandbox.path("k8s/again")).unwrap();
    capped(&sandbox, "a.case.yaml").predicts();
}
