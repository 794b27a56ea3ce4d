//! What the tables share: small meshes, and a check that sends each witness through Envoy.

use serde_json::{Value, json};

use crate::support::Sandbox;

pub const ORDERS: &str = "workloads: {orders: {ports: {8080: http, 9432: tcp}}}";
pub const WEB: &str = "workloads: {web: {}}";
pub const NOBODY: &str = "";

pub const BY_P: &str = "{verdict: deny, policy: shop/p}";
pub const BY_DEFAULT: &str = "{verdict: deny, policy: none}";
pub const LET_IN: &str = "{verdict: allow, policy: shop/p}";
pub const SLIPS: &str = "{verdict: allow, policy: none}";

/// What `lint` must say.
pub enum Want {
    /// No finding with the id.
    Quiet,
    /// One, with this text in its severity, message or fix, and no witness.
    Says(&'static str),
    /// One, whose witness holds this text and gets this answer from Envoy.
    Shows(&'static str, &'static str),
}

/// `title` is `KIND NAME`, as [`case`] describes it.
pub fn object(title: &str, spec: &str) -> String {
    let (kind, name) = title.split_once(' ').unwrap();
    let (name, namespace) = name.split_once('@').unwrap_or((name, "shop"));
    let (name, more) = name
        .strip_suffix('?')
        .map_or((name, ""), |name| (name, ", annotations: {istio.io/dry-run: 'true'}"));
    format!(
        "---\napiVersion: security.istio.io/v1\nkind: {kind}\n\
         metadata: {{name: {name}, namespace: {namespace}{more}}}\nspec: {{{spec}}}\n"
    )
}

pub fn policy(spec: &str) -> String {
    object("AuthorizationPolicy p", spec)
}

/// A case without requests. Each line of `objects` is the spec of policy `p`, or else
/// `KIND NAME: SPEC`, where `NAME?` is a dry run and `NAME@NAMESPACE` is outside `shop`.
pub fn case(head: &str, objects: &str) -> String {
    let one = |line: &str| match line.trim().split_once(": ") {
        Some((title, spec)) if title.starts_with(char::is_uppercase) => object(title, spec),
        _ => policy(line.trim()),
    };
    let head = if head.is_empty() { String::new() } else { format!("namespace: shop\n{head}\n") };
    head + &objects.lines().map(one).collect::<String>()
}

#[track_caller]
pub fn check(id: &str, head: &str, objects: &str, want: Want) {
    let input = case(head, objects);
    let sandbox = Sandbox::with("in.yaml", &input);
    let report = sandbox.run("lint in.yaml --format json").json();
    let all = report["findings"].as_array().unwrap();
    assert!(all.iter().all(|finding| finding["id"] != "invalid"), "{report:#}");
    let found: Vec<_> = all.iter().filter(|finding| finding["id"] == id).collect();
    match (want, &found[..]) {
        (Want::Quiet, []) => {}
        (Want::Says(text), [finding]) => {
            let words = ["severity", "message", "fix"].map(|key| finding[key].as_str().unwrap());
            assert!(words.join(" ").contains(text), "no {text:?} in {finding:#}");
            assert_eq!(finding["witness"], Value::Null);
        }
        (Want::Shows(text, expect), [finding]) => {
            let shown = format!("{} {}", finding["witness"], finding["tokens"]).replace('"', "");
            assert!(shown.contains(text), "no {text:?} in {finding:#}");
            let keys = finding["witness"].to_string();
            let request = format!("{}, expect: {expect}}}", keys.strip_suffix('}').unwrap());
            let tokens = &finding["tokens"];
            sandbox
                .write("w.case.yaml", format!("tokens: {tokens}\nrequests: [{request}]\n{input}"));
            let run = sandbox.run("run w.case.yaml --format json").exits(0).json();
            let observed = &run["runs"][0]["cases"][0]["probes"][0]["observed"];
            for (key, value) in finding["predicted"].as_object().unwrap() {
                assert_eq!(json!({key: observed[key]}), json!({key: value}));
            }
        }
        _ => assert_eq!(format!("{} of {id}", found.len()), "what was wanted", "{report:#}"),
    }
}
