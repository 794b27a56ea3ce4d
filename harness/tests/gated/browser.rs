//! The HTML report in headless Chromium.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::needing;
use crate::support::{Ran, Sandbox};

const BROWSER: &str = "chromium";
const GUESTS: &str = include_str!("../fixtures/guests.yaml");
const MARKUP: &str = include_str!("../fixtures/markup.yaml");

/// The report allows no script but its own, so a page that embeds it reads and clicks its elements.
const DRIVER: &str = r#"<!DOCTYPE html><meta charset="utf-8"><pre></pre>
<iframe src="report.html" width="390" height="800"></iframe>
<script>onload = () => {
  const page = frames[0].document, all = query => [...page.querySelectorAll(query)];
  const shown = query => all(query).filter(element => element.checkVisibility());
  const texts = query => shown(query).map(element => element.innerText.replace(/\s+/g, " ").trim());
  const search = words => Object.assign(page.querySelector(".search input"), {value: words}).dispatchEvent(new Event("input"));
  const seen = new TextEncoder().encode(JSON.stringify((() => { SCRIPT })()));
  document.querySelector("pre").textContent = btoa(String.fromCharCode(...seen));
}</script>"#;

pub fn trials() -> Vec<Trial> {
    let present =
        Command::new(BROWSER).arg("--version").output().is_ok_and(|output| output.status.success());
    vec![
        needing(present, "browser::versions_stand_side_by_side", versions_stand_side_by_side),
        needing(present, "browser::failures_can_be_shown_alone", failures_can_be_shown_alone),
        needing(present, "browser::a_search_opens_what_it_finds", a_search_opens_what_it_finds),
        needing(present, "browser::reach_is_a_grid", reach_is_a_grid),
    ]
}

/// What `script` returns on the report of a failing run of these cases.
fn look(cases: &[(&str, &str)], flags: &str, script: &str) -> Value {
    let sandbox = Sandbox::new();
    cases.iter().for_each(|(name, text)| sandbox.write(&format!("cases/{name}.case.yaml"), text));
    sandbox.run(&format!("run {flags} --report-html report.html")).exits(1);
    drive(&sandbox, script)
}

/// What `script` returns on the sandbox's `report.html`.
fn drive(sandbox: &Sandbox, script: &str) -> Value {
    sandbox.write("driver.html", DRIVER.replace("SCRIPT", script));
    let mut browser = Command::new(BROWSER);
    // Chromium's own sandbox cannot start as root, which is how CI containers run.
    browser.args(["--headless", "--no-sandbox", "--allow-file-access-from-files", "--dump-dom"]);
    browser.args(["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]);
    browser.arg(format!("--user-data-dir={}", sandbox.path("profile").display()));
    let dom = Ran::from(browser.arg(sandbox.path("driver.html")).output().unwrap()).exits(0).stdout;
    let seen = dom.split_once("<pre>").unwrap().1.split_once("</pre>").unwrap().0;
    serde_json::from_slice(&BASE64_STANDARD.decode(seen).unwrap()).unwrap()
}

fn versions_stand_side_by_side() {
    let script = r#"
        const before = texts("[popover]");
        all(".grid tr:last-child button").at(-1).click();
        return {
          before, answers: texts("[popover] tr"), envoys: texts(".grid .envoy"),
          cells: texts(".grid tr:last-child button"), chain: texts(".chain li"),
          counters: texts(".counters tr"), notes: texts(".notes li").length > 0,
          colours: new Set(all("button").map(element => getComputedStyle(element).backgroundColor)).size,
          fits: page.documentElement.scrollWidth <= 390,
        }"#;
    let seen =
        look(&[("guests", GUESTS)], "--envoy 1.37.0 --envoy 1.38.3 --ignore MeshConfig", script);
    assert_eq!(seen["envoys"], json!(["Envoy 1.37.0", "Envoy 1.38.3"]));
    assert_eq!(seen["cells"], json!(["allow", "deny", "allow ≠", "allow", "deny", "deny ≠"]));
    assert_eq!(seen["before"], json!([]));
    assert_eq!(
        seen["answers"][1],
        "observed allow status=200 policy=none \
         deny status=403 policy=depot/no-guests rule=0 at=stock"
    );
    assert_eq!(
        seen["chain"],
        json!([
            "Listener mTLS PERMISSIVE stopped 0 0",
            "DENY depot/no-guests stopped 2 4",
            "Application answered 4 2"
        ])
    );
    assert_eq!(seen["counters"][2], "http.inbound_0.0.0.0_8080;.rbac.denied 2 4");
    assert_eq!(
        [&seen["colours"], &seen["notes"], &seen["fits"]],
        [&json!(2), &json!(true), &json!(true)]
    );
}

fn failures_can_be_shown_alone() {
    let script = r##"
        const view = () => [texts("summary b"), texts(".grid button")];
        const before = view();
        page.querySelector("#failures-only").click();
        return {
          before, after: view(), title: page.title, token: texts(".chain code")[1],
          foreign: all("script, img, link, iframe, [src]").length,
        }"##;
    let seen = look(&[("guests", GUESTS), ("markup", MARKUP)], "--envoy 1.38.3", script);
    assert_eq!(seen["before"], json!([["markup", "guests"], ["deny ✗", "allow"]]));
    assert_eq!(seen["after"], json!([["markup"], ["deny ✗"]]));
    assert_eq!(seen["token"], "<script>document.title='ran'</script>");
    assert_eq!([&seen["title"], &seen["foreign"]], [&json!("meshverdict: failed"), &json!(0)]);
}

fn a_search_opens_what_it_finds() {
    let script = r#"
        const view = words => (search(words), [texts("summary b"), texts(".grid button").length, texts("output")[0]]);
        const failure = page.querySelector(".finding").getBoundingClientRect().top < 800;
        return {found: view("GUESTS stock"), none: view("absent"), cleared: view(""), failure, dated: /^\d{4}-/.test(texts("time")[0])}"#;
    let seen = look(&[("guests", GUESTS), ("markup", MARKUP)], "--envoy 1.38.3", script);
    assert_eq!([&seen["found"][0], &seen["found"][1]], [&json!(["guests"]), &json!(6)]);
    assert_eq!(seen["none"], json!([[], 0, "0 rows"]));
    assert_eq!(seen["cleared"], json!([["markup", "guests"], 2, ""]));
    assert_eq!([&seen["failure"], &seen["dated"]], [true, true]);
}

fn reach_is_a_grid() {
    let script = r#"
        const [columns, fits] = [texts(".reach thead th"), page.documentElement.scrollWidth <= 390];
        all(".reach button")[0].click();
        const cell = texts("[popover] b");
        search("absent");
        return {columns, fits, cell, left: texts(".searched")}"#;
    let sandbox = Sandbox::with("in.yaml", GUESTS);
    sandbox.run("reach in.yaml --report-html report.html").exits(0);
    let seen = drive(&sandbox, script);
    assert_eq!(seen["columns"], json!(["unmeshed", "any-identity"]));
    assert_eq!(seen["cell"][0], "any request, without the header x-plan: guest");
    assert_eq!([&seen["fits"], &seen["left"]], [&json!(true), &json!([])]);
}
