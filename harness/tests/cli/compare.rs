//! Several Envoys in one run, `compare`, and baselines.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::cases::MISROUTED;
use crate::support::{Ran, Sandbox};

const GUESTS: &str = include_str!("../fixtures/guests.yaml");
/// That case on Envoy 1.37.0, as release 0.1.0 saved it. Every later release must open it, so it
/// is never regenerated.
const FORMAT_1: &str = include_str!("../fixtures/format-1.json");
const REPEATED: &str = "depot/picker -> stock:8080 headers.x-plan=member headers.x-plan=guest";
const BUMP: &str = "run cases --envoy 1.37.0 --envoy 1.38.3";

fn guests(expect: &str) -> Sandbox {
    Sandbox::with("cases/guests.case.yaml", GUESTS.replace("# EXPECT", expect))
}

fn saved() -> Value {
    serde_json::from_str(FORMAT_1).unwrap()
}

fn case(document: &mut Value) -> &mut Value {
    &mut document["runs"][0]["cases"][0]
}

/// Compares the fixture with an edited copy of it.
fn after(edit: impl FnOnce(&mut Value), flags: &str) -> Ran {
    let mut new = saved();
    edit(&mut new);
    let sandbox = Sandbox::with("old.json", FORMAT_1);
    sandbox.write("new.json", new.to_string());
    sandbox.run(&format!("compare old.json new.json {flags}"))
}

#[test]
fn a_change_that_nobody_wrote_down_fails_though_each_run_passes() {
    let sandbox = guests("");
    let ran = sandbox.run(&format!("{BUMP} --report-json out.json")).exits(1);
    let row = ran.stdout.lines().find(|line| line.contains(REPEATED)).unwrap();
    let cells: Vec<_> = row.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect();
    assert_eq!(cells, [REPEATED, "allow", "deny policy=depot/no-guests", "✗ unexpected"]);
    ran.prints("2 probes and 2 counters differ, 4 unexpectedly");

    let out: Value = serde_json::from_str(&sandbox.read("out.json")).unwrap();
    assert_eq!(out["ok"], false);
    assert_eq!([0, 1].map(|run| &out["runs"][run]["cases"][0]["ok"]), [true, true]);
    let probe = &out["differences"]["probes"][0];
    assert_eq!((&probe["id"], &probe["ok"]), (&json!(REPEATED), &json!(false)));
    assert_eq!([0, 1].map(|run| &probe["observed"][run]["verdict"]), ["allow", "deny"]);
    assert_eq!(out["differences"]["stats"][1]["observed"], json!([2, 4]));
}

#[test]
fn a_change_that_the_case_spells_out_is_listed_and_passes() {
    let expect = "except:
  - {headers: {x-plan: {repeat: [member, guest]}}, expect: deny}
  - {headers: {x-plan: {repeat: [member, guest]}}, envoy: '<=1.37.0', expect: allow}";
    guests(expect).run(BUMP).exits(0).prints(REPEATED).prints("all as the cases expect");
}

#[test]
fn an_envoy_that_does_not_start_neither_differs_nor_agrees() {
    let ran = guests("").run("run cases --envoy 1.38.3 --envoy ./absent --format json").exits(3);
    assert_eq!(ran.json()["differences"], json!({"probes": [], "stats": [], "unobserved": 6}));
}

#[test]
fn a_format_1_file_compares_with_a_run_of_today() {
    let sandbox = guests("");
    sandbox.write("old.json", FORMAT_1);
    let same = sandbox.run("run --envoy 1.37.0 --format json").exits(0).stdout;
    let ran = sandbox.run_with_input("compare old.json -", &same);
    ran.exits(0).prints("6 probes compared: no change");

    sandbox.run("run --envoy 1.38.3 --report-json new.json").exits(0);
    sandbox.run("compare old.json new.json").exits(1).prints(REPEATED).prints("2 changed");
    let out = sandbox.run("compare old.json new.json --format json").exits(1).json();
    let change = &out["changes"][0];
    assert_eq!([&change["case"], &change["id"]], ["guests", REPEATED]);
    assert_eq!([&change["old"]["verdict"], &change["new"]["verdict"]], ["allow", "deny"]);
    assert_eq!(change["request"]["headers"], json!({"x-plan": {"repeat": ["member", "guest"]}}));
    assert_eq!([&out["stats"][0]["old"], &out["stats"][0]["new"]], [4, 2]);
}

#[rstest]
#[case::detail("detail", json!("reworded"), 0)]
#[case::body("body", json!("reworded"), 0)]
#[case::unknown_field("colour", json!({"of": ["a later release"]}), 0)]
#[case::null_is_absent("audit", Value::Null, 0)]
#[case::unknown_verdict("verdict", json!("throttled"), 1)]
#[case::status("status", json!(401), 1)]
#[case::lost_status("status", Value::Null, 1)]
#[case::rule("rule", json!(1), 1)]
#[case::entry("entry", json!("mine"), 1)]
#[case::dry_run("dryRun", json!("deny"), 1)]
#[case::reaches("reaches", json!("orders"), 1)]
#[case::no_verdict("verdict", Value::Null, 2)]
fn what_counts_as_a_change(#[case] field: &str, #[case] value: Value, #[case] code: i32) {
    after(|new| case(new)["probes"][1]["observed"][field] = value, "").exits(code);
}

#[test]
fn a_probe_on_one_side_is_null_on_the_other() {
    let rename = |new: &mut Value| case(new)["probes"][0]["id"] = json!("other\u{1b}[2J");
    let ran = after(rename, "").exits(1).prints("0 changed, 1 added, 1 removed");
    ran.prints(r"other\u{1b}[2J");
    let changes = &after(rename, "--format json").json()["changes"];
    assert_eq!([&changes[0]["old"], &changes[1]["new"]], [&Value::Null; 2]);
    assert_eq!([&changes[0]["new"]["verdict"], &changes[1]["old"]["verdict"]], ["allow"; 2]);
}

#[test]
fn a_case_on_one_side_takes_one_line() {
    let ran = after(|new| case(new)["name"] = json!("visitors"), "").exits(1);
    ran.prints("added case").prints("removed case").prints("6 added, 6 removed");
}

#[test]
fn a_counter_that_is_not_listed_is_zero() {
    let drop = |new: &mut Value| _ = case(new)["stats"].as_array_mut().unwrap().pop();
    let out = after(drop, "--format json").exits(1).json();
    assert_eq!(out["changes"], json!([]));
    assert_eq!([&out["stats"][0]["old"], &out["stats"][0]["new"]], [2, 0]);
}

#[test]
fn a_fault_is_neither_a_change_nor_an_agreement() {
    let fault = |new: &mut Value| {
        case(new)["probes"][1]["observed"] = Value::Null;
        case(new)["probes"][1]["error"] = json!({"kind": "novel", "message": "no reply"});
        case(new)["stats"][1]["observed"] = json!(1);
    };
    after(fault, "").exits(3).prints("no reply").prints("5 probes compared");
    let out = after(fault, "--format json").json();
    assert_eq!([&out["changes"], &out["stats"]], [&json!([]); 2]);
    assert_eq!(out["unobserved"][0]["side"], "new");
}

#[rstest]
#[case::predictions("--predict-only", 2, "has predictions")]
#[case::unusable_input("absent.case.yaml", 2, "input was unusable")]
#[case::no_envoy("--envoy ./absent", 3, "not compared")]
fn a_run_that_saw_nothing_does_not_equal_itself(
    #[case] flags: &str,
    #[case] code: i32,
    #[case] why: &str,
) {
    let sandbox = guests("expect: deny");
    sandbox.run(&format!("run {flags} --report-json out.json"));
    let ran = sandbox.run("compare out.json out.json").exits(code);
    assert!(ran.stderr.contains(why) || ran.stdout.contains(why), "{ran:?}");
}

#[rstest]
#[case::empty("", "not a JSON object")]
#[case::list("[1, []]", "not a JSON object")]
#[case::cut(&FORMAT_1[..200], "cut short")]
#[case::other_json(r#"{"kind": "Pod"}"#, "no `format`")]
#[case::lint(r#"{"format": 1, "findings": []}"#, "no `runs`")]
#[case::newer(r#"{"format": 2, "runs": "elsewhere"}"#, "has format 2")]
#[case::no_run(r#"{"format": 1, "runs": []}"#, "has no probe")]
#[case::no_case(r#"{"format": 1, "runs": [{"cases": []}]}"#, "has no probe")]
#[case::wrong_type(r#"{"format": 1, "runs": [7]}"#, "wrong type")]
fn what_is_no_result_is_refused(#[case] text: &str, #[case] why: &str) {
    Sandbox::with("it.json", text).run("compare it.json it.json").exits(2).logs(why);
}

#[test]
fn a_repeated_id_is_refused() {
    after(|new| case(new)["probes"][0]["id"] = json!(REPEATED), "").exits(2).logs("twice");
}

#[rstest]
#[case::utf_8(|text: String| text.into_bytes())]
#[case::utf_16(|text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect())]
fn a_file_saved_by_powershell_reads_the_same(#[case] encode: fn(String) -> Vec<u8>) {
    let sandbox = Sandbox::with("old.json", FORMAT_1);
    sandbox.write("new.json", encode(format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n"))));
    sandbox.run("compare old.json new.json").exits(0).prints("6 probes compared");
}

#[test]
fn several_runs_are_paired_by_version_or_picked() {
    let sandbox = guests("");
    sandbox.write("one.json", FORMAT_1);
    sandbox.run(&format!("{BUMP} --report-json up.json")).exits(1);
    sandbox.run("run --envoy 1.38.3 --envoy 1.37.0 --report-json down.json").exits(1);
    sandbox.run("compare up.json down.json").exits(0).prints("12 probes compared");
    sandbox.run("compare one.json up.json").exits(2).logs("--new-envoy");
    sandbox.run("compare one.json up.json --new-envoy 1.37.0").exits(0);
    sandbox.run("compare one.json up.json --new-envoy 1.38.3").exits(1);
    sandbox.run("compare one.json up.json --new-envoy 1.40.2").exits(2).logs("not `1.40.2`");
}

#[test]
fn a_baseline_is_stable_and_equals_the_full_result() {
    let sandbox = guests("");
    sandbox.run("run --envoy 1.38.3 --save-baseline a.json --report-json full.json").exits(0);
    let elsewhere = guests("");
    let cases = elsewhere.path("cases");
    sandbox
        .run(&format!("run --envoy 1.38.3 '{}' --save-baseline b.json", cases.display()))
        .exits(0);
    let baseline = sandbox.read("a.json");
    assert_eq!(baseline, sandbox.read("b.json"));
    assert_eq!(baseline.lines().filter(|line| line.starts_with(r#" {"id""#)).count(), 6);
    sandbox.run("compare a.json full.json").exits(0).prints("6 probes compared");
}

#[test]
fn a_saved_run_says_where_a_misrouted_request_went() {
    let sandbox = Sandbox::with("cases/a.case.yaml", MISROUTED);
    sandbox.run("run --save-baseline old.json --report-json full.json").exits(0);
    assert_eq!(sandbox.read("old.json").matches(r#""reaches":"#).count(), 1);
    sandbox.run("compare old.json full.json").exits(0).prints("3 probes compared");

    let moved = sandbox.read("full.json").replace(r#""reaches":"stock""#, r#""reaches":"cart""#);
    sandbox.write("new.json", moved);
    let ran = sandbox.run("compare old.json new.json").exits(1);
    ran.prints("no-route reaches=stock").prints("no-route reaches=cart");
}

#[rstest]
#[case::no_envoy("--envoy ./absent", 3)]
#[case::unusable_input("absent.case.yaml", 2)]
#[case::predictions("--predict-only", 2)]
#[case::some_probes("--filter unmeshed", 2)]
#[case::two_envoys("--envoy 1.37.0 --envoy 1.38.3", 2)]
#[case::also_a_report("--report-json ./baseline.json", 2)]
fn a_baseline_is_kept_unless_all_was_observed(#[case] flags: &str, #[case] code: i32) {
    let sandbox = guests("");
    let baseline = r#"{"format":1,"istio":"1.30.3","runs":[]}"#;
    sandbox.write("baseline.json", baseline);
    sandbox.run(&format!("run {flags} --save-baseline baseline.json")).exits(code);
    assert_eq!(sandbox.read("baseline.json"), baseline);
}
