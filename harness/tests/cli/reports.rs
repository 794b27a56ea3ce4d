//! The JUnit and HTML files. What a browser makes of the page is tested in `gated`.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus};
use rstest::rstest;

use crate::support::Sandbox;
use crate::support::cases::MISROUTED;

const GUESTS: &str = include_str!("../fixtures/guests.yaml");
const MARKUP: &str = include_str!("../fixtures/markup.yaml");
const REPORTS: &str = "--report-junit out.xml --report-html out.html";

fn run(case: &str, flags: &str, code: i32) -> (Report, String) {
    let sandbox = Sandbox::with("cases/it.case.yaml", case);
    sandbox.run(&format!("run {flags} {REPORTS}")).exits(code);
    let xml = sandbox.read("out.xml");
    assert!(!xml.contains(|c: char| c == '\u{ffff}' || (c.is_control() && c != '\n')), "{xml:?}");
    (Report::deserialize_from_str(&xml).unwrap(), sandbox.read("out.html"))
}

/// The test's message and text, if it ended as `kind`.
fn ended(test: &TestCase, wanted: NonSuccessKind) -> Option<(&str, &str)> {
    match &test.status {
        TestCaseStatus::NonSuccess { kind, message, description, .. } if *kind == wanted => {
            Some((message.as_deref()?, description.as_deref()?))
        }
        _ => None,
    }
}

#[rstest]
#[case::passes("", "", 0, [7, 0, 0], "passed")]
#[case::mismatches("expect: deny", "", 1, [7, 2, 0], "failed")]
#[case::predictions("expect: deny", "--predict-only", 1, [7, 2, 0], "failed")]
#[case::a_difference("", "--envoy 1.37.0 --envoy 1.38.3", 1, [15, 1, 0], "failed")]
#[case::no_envoy("expect: blocked", "--envoy ./absent", 3, [1, 0, 1], "could not run")]
#[case::unusable("expect: perhaps", "", 2, [1, 0, 1], "unusable input")]
#[case::nothing_to_check("", "--filter nowhere", 2, [1, 0, 1], "unusable input")]
fn both_reports_end_as_the_run_did(
    #[case] expect: &str,
    #[case] flags: &str,
    #[case] code: i32,
    #[case] tests_failures_errors: [usize; 3],
    #[case] title: &str,
) {
    let (xml, page) = run(&GUESTS.replace("# EXPECT", expect), flags, code);
    assert_eq!([xml.tests, xml.failures, xml.errors], tests_failures_errors);
    assert!(page.contains(&format!("<title>meshverdict: {title}</title>")), "{page}");
}

#[test]
fn a_failure_has_its_evidence_and_markup_stays_text() {
    let (xml, page) = run(MARKUP, "", 1);
    let test = &xml.test_suites[0].test_cases[0];
    assert!(test.name.starts_with("shop/cart -> web:8080 path=/<img/src=x>"), "{test:?}");
    let (message, text) = ended(test, NonSuccessKind::Failure).unwrap();
    assert!(message.starts_with("expected allow, observed deny status=403"), "{message}");
    assert!(text.contains("default/no-markup rule 0  (cases/it.case.yaml:13)"), "{text}");
    assert!(text.contains("rerun: meshverdict run cases/it.case.yaml --filter"), "{text}");

    assert!(page.contains(r"&lt;/script&gt; ]]&gt; \u{1b}[31m \u{0}"), "{page}");
    assert!(!page.contains("<script") && !page.contains("<img"), "{page}");
}

#[test]
fn a_request_with_no_route_is_counted_where_it_ended() {
    let (_, page) = run(MISROUTED, "", 0);
    let stages = |workload: &str| -> Vec<String> {
        let (_, chain) = page.split_once(&format!("Filter chain of <code>{workload}<")).unwrap();
        let stage = |item: &str| {
            let (title, rest) = item.split_once("</b>").unwrap();
            format!("{title} {}", rest.split_once("</span>").unwrap().0.rsplit('>').next().unwrap())
        };
        chain.split_once("</ol>").unwrap().0.split("<li><b>").skip(1).map(stage).collect()
    };
    assert_eq!(stages("orders"), ["Listener 0", "Router 1", "Application 1"]);
    assert_eq!(stages("stock"), ["Listener 0", "Application 1"]);
}

#[test]
fn control_characters_in_an_error_are_spelt_out() {
    let (xml, _) = run("requests: [{from: \"a\\e\\uFFFF\", to: b}]", "", 2);
    let errors =
        xml.test_suites[0].test_cases.iter().filter_map(|test| ended(test, NonSuccessKind::Error));
    let messages: Vec<_> = errors.map(|(message, _)| message).collect();
    assert!(messages.iter().any(|message| message.contains(r"a\u{1b}\u{ffff}")), "{messages:?}");
}

#[test]
fn a_long_case_keeps_its_failure_and_says_what_is_left_out() {
    let paths: Vec<_> = (0..3000).map(|n| format!("/{n}")).collect();
    let case = format!(
        "workloads: {{web: {{}}}}\nrequests:\n- {{from: a/b, to: web, path: [{}], \
         except: [{{path: /2999, expect: deny}}]}}",
        paths.join(", ")
    );
    let (xml, page) = run(&case, "--predict-only", 1);
    let tests = &xml.test_suites[0].test_cases;
    let listed: Vec<_> = tests.iter().map(|test| (test.name.as_str(), test.assertions)).collect();
    assert_eq!(listed, [("a/b -> web:8080 path=/2999", None), ("probes that pass", Some(2999))]);
    assert!(page.contains("Left out: 2500 of 3000 probes, of which 0 failed"));
    assert!(page.contains(r#"<th scope="row">/2999</th>"#));
}

#[test]
fn markdown_has_the_summary_and_each_probe_that_fails() {
    let case = "workloads: {web: }\nrequests: [{from: a/b, to: web, path: ['/a|b', /c], expect: allow, except: [{path: '/a|b', expect: deny}]}]";
    let ran = Sandbox::with("a.case.yaml", case).run("run . --format markdown").exits(1);
    let ran = ran
        .prints("0 of 1 case passed, with 2 probes")
        .prints("Probes that fail (1)")
        .prints("&#47;a&#124;b</code> | `deny` |");
    assert!(ran.stdout.starts_with("### meshverdict run: failed\n"));
}
