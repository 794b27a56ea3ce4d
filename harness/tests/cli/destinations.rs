//! Where reports are written, where they must not be, and what a failed run leaves behind.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use rstest::rstest;
use rustix::process::Signal;

use crate::support::cases::SMALL;
use crate::support::running::{Running, eventually};
use crate::support::{Ran, Sandbox};

const RUN: &str = "run a.case.yaml --predict-only";
const REPORTS: &str = "--report-json r.json --report-junit=r.xml --report-html r.html";
const SERVICE: &str = r#"{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}}"#;

fn small() -> Sandbox {
    Sandbox::with("a.case.yaml", SMALL)
}

fn shell(sandbox: &Sandbox, line: &str) -> Ran {
    sandbox.shell(line).into()
}

/// Whether the JSON, the JUnit file and the page each say that the run passed.
fn green(sandbox: &Sandbox) -> [bool; 3] {
    let marks = [
        ("r.json", r#""ok":true,"istio""#),
        ("r.xml", r#"failures="0" errors="0" time"#),
        ("r.html", "<title>meshverdict: passed"),
    ];
    marks.map(|(file, mark)| sandbox.read(file).contains(mark))
}

fn after_a_green_run() -> Sandbox {
    let sandbox = small();
    sandbox.run(&format!("{RUN} {REPORTS}")).exits(0);
    assert_eq!(green(&sandbox), [true; 3]);
    sandbox
}

#[rstest]
#[case::name_forgotten("run --report-junit b.case.yaml a.case.yaml", "b.case.yaml")]
#[case::named_manifest("run absent --include m.json --report-json ./m.json", "m.json")]
#[case::manifest_in_a_folder("run . --include in --report-html in/m.json", "in/m.json")]
#[case::never_read("run broken --report-json in/m.json", "in/m.json")]
#[case::flags_do_not_parse("run . --jobs '' --report-json m.json", "m.json")]
#[case::standard_input("run . --include - --report-json m.json < m.json", "m.json")]
#[case::through_a_descriptor("run . --include - --report-json descriptor < m.json", "m.json")]
#[case::through_a_link("run . --include m.json --report-json link", "m.json")]
#[case::envoy("run . --envoy ./envoy --save-baseline envoy", "envoy")]
fn another_file_is_never_replaced(#[case] command: &str, #[case] file: &str) {
    let sandbox = small();
    sandbox.write("broken", "include: in\nrequests: [{from: [");
    symlink("/proc/self/fd/0", sandbox.path("descriptor")).unwrap();
    symlink("m.json", sandbox.path("link")).unwrap();
    sandbox.write(file, SERVICE);
    shell(&sandbox, &format!("meshverdict {command}")).exits(2);
    assert_eq!(sandbox.read(file), SERVICE);
}

#[test]
fn an_empty_file_is_replaced_unless_it_was_read() {
    let sandbox = small();
    sandbox.write("in/service.json", SERVICE);
    sandbox.write("in/empty.json", "");
    let command = format!("{RUN} --report-json in/empty.json");
    sandbox.run(&format!("{command} --include in")).exits(2).logs("part of the input");
    assert_eq!(sandbox.read("in/empty.json"), "");
    sandbox.run(&command).exits(0);
    // A report is no manifest, even where manifests are looked for.
    sandbox.run(&format!("{command} --include in")).exits(0);
}

#[test]
fn a_reformatted_report_is_still_a_report() {
    let sandbox = small();
    sandbox.write("r.json", include_str!("../fixtures/format-1.json"));
    sandbox.run(&format!("{RUN} --report-json r.json")).exits(0);
    assert!(sandbox.read("r.json").contains("deny-admin"));
}

#[rstest]
#[case::standard_output("--report-json -", "needs a file")]
#[case::folder("--report-json in", "is a folder")]
#[case::new_yaml_file("--report-json new.yaml", "a report is not YAML")]
#[case::below_a_file("--report-json a.case.yaml/x", "cannot write `a.case.yaml/x`")]
#[case::one_file_twice("--report-json a --report-html in/../a", "named twice")]
#[case::twice_through_a_link("--report-json a --report-html in/link", "named twice")]
#[case::link_to_itself("--report-json loop", "cannot write `loop`")]
fn refusals(#[case] flags: &str, #[case] message: &str) {
    let sandbox = small();
    fs::create_dir(sandbox.path("in")).unwrap();
    symlink("../a", sandbox.path("in/link")).unwrap();
    symlink("loop", sandbox.path("loop")).unwrap();
    let ran = sandbox.run(&format!("{RUN} --format json {flags}")).exits(2).logs(message);
    assert_eq!(ran.json()["ok"], false);
}

#[test]
fn links_and_modes_stay_as_they_are() {
    let sandbox = small();
    symlink("second", sandbox.path("first")).unwrap();
    symlink("reports/today.json", sandbox.path("second")).unwrap();
    let (command, report) =
        (format!("{RUN} --report-json first"), sandbox.path("reports/today.json"));
    sandbox.run(&command).exits(0);
    for mode in [0o600, 0o666] {
        fs::set_permissions(&report, Permissions::from_mode(mode)).unwrap();
        sandbox.run(&command).exits(0);
        assert_eq!(report.metadata().unwrap().permissions().mode() & 0o777, mode);
    }
    assert!(sandbox.path("first").is_symlink() && sandbox.path("second").is_symlink());
}

#[test]
fn a_pipe_gets_one_report() {
    let line =
        format!("mkfifo pipe; meshverdict {RUN} --report-json pipe >log & timeout 20 cat pipe");
    assert_eq!(shell(&small(), &(line + "; wait")).json()["ok"], true);
}

#[rstest]
#[case::appended_to(1, ">>")]
#[case::shared_offset(1, ">")]
#[case::standard_error(2, ">")]
#[case::another_descriptor(3, ">>")]
fn a_log_that_the_shell_opened_is_added_to(#[case] descriptor: u8, #[case] redirect: &str) {
    let sandbox = small();
    symlink(format!("/proc/self/fd/{descriptor}"), sandbox.path("link")).unwrap();
    let run = format!("meshverdict {RUN} --report-json link");
    let steps = format!("echo before >&{descriptor}; {run} && echo after >&{descriptor}");
    shell(&sandbox, &format!("{{ {steps}; }} {descriptor}{redirect}log")).exits(0);
    let log = sandbox.read("log");
    assert!(log.starts_with("before\n") && log.ends_with("}\nafter\n"), "{log}");
    assert!(log.contains(r#"{"format":1,"ok":true"#), "{log}");
}

#[rstest]
#[case::unset_variable("run . --envoy=")]
#[case::two_for_a_baseline("run . --envoy 1.38.3 --envoy 1.40.2 --save-baseline b.json")]
#[case::refused_baseline("run . --save-baseline .")]
#[case::bad_value("run . --jobs ''")]
#[case::unknown_flag("run . --jbos 2")]
#[case::flags_that_conflict("run . --predict-only --envoy 1.38.3")]
#[case::unknown_command("rnu .")]
fn a_failed_run_leaves_no_green_report(#[case] command: &str) {
    let sandbox = after_a_green_run();
    sandbox.run(&format!("{command} {REPORTS}")).exits(2);
    assert_eq!(green(&sandbox), [false; 3]);
    sandbox.run(&format!("{RUN} {REPORTS}")).exits(0);
}

#[rstest]
#[case::help("run --help", 0)]
#[case::another_command("compare", 2)]
#[case::after_the_flags("run --jobs '' --", 2)]
fn what_is_no_run_leaves_the_reports(#[case] command: &str, #[case] code: i32) {
    let sandbox = after_a_green_run();
    sandbox.run(&format!("{command} {REPORTS}")).exits(code);
    assert_eq!(green(&sandbox), [true; 3]);
}

#[test]
fn a_killed_run_leaves_no_green_report() {
    let sandbox = after_a_green_run();
    // It waits for a case that never comes.
    let mut command = sandbox.command(&format!("run - {REPORTS}"));
    let running = Running::start(command.stdin(std::process::Stdio::piped()));
    eventually("the reports are void", || (green(&sandbox) == [false; 3]).then_some(()));
    running.signal(Signal::KILL);
    assert_eq!(running.finish().code, None);
    assert!(sandbox.read("r.json").contains("the run did not finish"));
}

#[test]
fn a_report_that_cannot_be_written_turns_the_others_red() {
    let sandbox = small();
    // The first report takes the name of the second one's folder.
    sandbox.run(&format!("{RUN} --report-json a --report-html a/b")).exits(2).logs("`a/b`");
    assert!(sandbox.read("a").contains(r#""ok":false,"istio""#));
}
