//! `--baseline` and `--save-baseline`.

use rstest::rstest;

use super::table::{WEB, case};
use crate::support::Sandbox;

fn paths(rules: &[&str]) -> String {
    let rules: Vec<_> = rules
        .iter()
        .map(|paths| format!("{{to: [{{operation: {{paths: [{paths}]}}}}]}}"))
        .collect();
    case(WEB, &format!("rules: [{}]", rules.join(", ")))
}

fn saved() -> Sandbox {
    let sandbox = Sandbox::with("in.yaml", paths(&["'/a?b'"]));
    sandbox.run("lint in.yaml --save-baseline known.json").exits(1);
    sandbox
}

#[rstest]
#[case::moved(format!("# a comment\n\n{}", paths(&["/x", "/y, \"/a?b\""])), 0, "no findings in 1 object; 1 in the baseline")]
#[case::mended(paths(&["/a"]), 0, "1 of the baseline no longer found")]
#[case::another_value(paths(&["'/a?c'"]), 1, "1 warning")]
#[case::once_more(paths(&["'/a?b', /x", "'/a?b', /y"]), 1, "1 warning in 1 object; 1 in the baseline")]
#[case::in_another_policy(paths(&["'/a?b'"]).replace("name: p", "name: q"), 1, "1 warning")]
fn only_what_it_lacks_counts(#[case] input: String, #[case] code: i32, #[case] summary: &str) {
    let sandbox = saved();
    sandbox.write("renamed.yaml", input);
    sandbox.run("lint renamed.yaml --baseline known.json").exits(code).prints(summary);
}

#[test]
fn saving_again_keeps_what_was_accepted() {
    let sandbox = saved();
    let before = sandbox.read("known.json");
    sandbox.write("known.json", format!("\u{feff}{}", before.replace('\n', "\r\n")));
    sandbox.run("lint in.yaml --baseline known.json --save-baseline known.json").exits(0);
    assert_eq!(sandbox.read("known.json"), before);
}

#[rstest]
#[case::missing("--baseline none.json", "none.json")]
#[case::something_else("--baseline in.yaml", "is no baseline")]
#[case::over_an_input("--save-baseline in.yaml", "is left as it is")]
fn a_wrong_file_is_refused(#[case] flag: &str, #[case] message: &str) {
    let sandbox = saved();
    sandbox.run(&format!("lint in.yaml {flag}")).exits(2).logs(message);
    assert_eq!(sandbox.read("in.yaml"), paths(&["'/a?b'"]));
}
