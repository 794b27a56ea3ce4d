//! Where reports are written, and where they must not be.

use std::os::unix::fs::symlink;

use rstest::rstest;

use crate::support::Sandbox;
use crate::support::cases::SMALL;

#[rstest]
#[case::name_forgotten("run --report-junit a.case.yaml b.case.yaml", "a.case.yaml")]
#[case::never_read("run absent --report-json a.case.yaml", "a.case.yaml")]
#[case::named_manifest("run absent --include m.json --report-json ./m.json", "m.json")]
#[case::manifest_in_a_folder("run b.case.yaml --include in --report-html in/m.json", "in/m.json")]
#[case::envoy("run b.case.yaml --envoy ./envoy --save-baseline envoy", "envoy")]
fn an_input_is_never_replaced(#[case] command: &str, #[case] file: &str) {
    let sandbox = Sandbox::with("b.case.yaml", SMALL);
    let service = r#"{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}}"#;
    sandbox.write(file, service);
    sandbox.run(command).exits(2).logs("part of the input");
    assert_eq!(sandbox.read(file), service);
}

#[rstest]
#[case::standard_output("--report-json -", "needs a file")]
#[case::folder("--report-json in", "is a folder")]
#[case::one_file_twice("--report-json a --report-html in/../a", "named twice")]
fn refusals(#[case] flags: &str, #[case] message: &str) {
    let sandbox = Sandbox::with("in/a.case.yaml", SMALL);
    sandbox.run(&format!("run in --predict-only {flags}")).exits(2).logs(message);
}

#[test]
fn a_link_is_followed_and_a_pipe_is_written_to() {
    let sandbox = Sandbox::with("a.case.yaml", SMALL);
    sandbox.write("real.xml", "stale");
    symlink("real.xml", sandbox.path("link.xml")).unwrap();
    let run = "meshverdict run . --predict-only --report-junit link.xml --report-json pipe";
    let piped = sandbox.shell(&format!("mkfifo pipe; {run} >log & timeout 20 cat pipe; wait"));
    assert!(piped.stdout.starts_with(br#"{"format":1,"ok":true"#));
    assert!(
        sandbox.path("link.xml").is_symlink() && sandbox.read("real.xml").contains("<testcase")
    );
}

#[test]
fn a_report_that_cannot_be_written_is_an_error_and_stops_no_other() {
    let sandbox = Sandbox::with("in/a.case.yaml", SMALL);
    let ran = sandbox
        .run("run in --predict-only --format json --report-junit in/a.case.yaml/x --report-html a");
    assert_eq!(ran.exits(2).logs("cannot write `in/").json()["ok"], false);
    assert!(sandbox.read("a").contains("no Envoy ran"));
}

#[rstest]
#[case::unset_variable("--envoy=")]
#[case::two_for_a_baseline("--envoy 1.38.3 --envoy 1.40.2 --save-baseline b.json")]
fn a_wrong_choice_of_envoy_leaves_no_green_report(#[case] flags: &str) {
    let sandbox = Sandbox::with("a.case.yaml", SMALL);
    sandbox.write("a.json", r#"{"ok":true}"#);
    sandbox.run(&format!("run . --report-json a.json {flags}")).exits(2);
    assert!(sandbox.read("a.json").contains(r#""ok":false"#));
}
