//! `meshverdict diff`.

use rstest::rstest;
use serde_json::json;

use crate::support::{Ran, Sandbox};

const SHOP: &str = "workloads: {orders: {}, web: {}}\n";
const FROM_WEB: &str =
    "rules: [{from: [{source: {principals: [cluster.local/ns/default/sa/web]}}]}]";

fn object(kind: &str, name: &str, spec: &str) -> String {
    let head = format!("---\napiVersion: security.istio.io/v1\nkind: {kind}");
    format!(
        "{head}\nmetadata: {{name: {name}}}\nspec: {{selector: {{matchLabels: {{app: orders}}}}, {spec}}}\n"
    )
}

fn policy(name: &str, spec: &str) -> String {
    object("AuthorizationPolicy", name, spec)
}

fn paths(list: &str) -> String {
    policy("paths", &format!("rules: [{{to: [{{operation: {{paths: {list}}}}}]}}]"))
}

fn diff(old: &str, new: &str, flags: &str) -> Ran {
    let sandbox = Sandbox::with("old.yaml", old);
    sandbox.write("new.yaml", new);
    sandbox.run(&format!("diff old.yaml new.yaml {flags}"))
}

/// `ID: OLD -> NEW` for each change.
fn changes(ran: &Ran) -> Vec<String> {
    let line = |change: &serde_json::Value| {
        let [old, new] =
            ["old", "new"].map(|side| change[side]["verdict"].as_str().unwrap_or("absent"));
        format!("{}: {old} -> {new}", change["id"].as_str().unwrap())
    };
    ran.json()["changes"].as_array().unwrap().iter().map(line).collect()
}

fn shop(objects: &str) -> String {
    format!("{SHOP}{objects}")
}

fn jwt(rule: &str) -> String {
    shop(&object("RequestAuthentication", "jwt", &format!("jwtRules: [{rule}]")))
}

fn for_web_at(hosts: &str) -> String {
    let rule =
        FROM_WEB.replace("}}]}]", &format!("}}}}], to: [{{operation: {{hosts: {hosts}}}}}]}}]"));
    policy("p", &rule)
}

fn strict_behind_web(hosts: &str) -> String {
    "workloads: {orders: {}, web: {kind: gateway}}\n".to_owned()
        + &object("PeerAuthentication", "p", "mtls: {mode: STRICT}")
        + &for_web_at(hosts)
}

fn behind_gateway(forwards: bool) -> String {
    let rule = format!("jwtRules: [{{issuer: id, forwardOriginalToken: {forwards}}}]");
    "workloads: {orders: {}, edge: {kind: gateway}}\n".to_owned()
        + &object("RequestAuthentication", "edge", &rule).replace("orders", "edge")
        + &object("RequestAuthentication", "jwt", "jwtRules: [{issuer: id}]")
        + &policy("users", "rules: [{from: [{source: {requestPrincipals: ['*']}}]}]")
}

#[rstest]
#[case::first_allow(shop(""), shop(&policy("p", FROM_WEB)), "unmeshed -> orders:8080: allow -> deny", true)]
#[case::last_allow(shop(&policy("p", FROM_WEB)), shop(""), "stranger/stranger -> orders:8080: deny -> allow", true)]
#[case::label_renamed(
    shop(&policy("p", FROM_WEB)),
    shop(&policy("p", FROM_WEB)).replacen("orders: {}", "orders: {labels: {app: order}}", 1),
    "unmeshed -> orders:8080: deny -> allow",
    true
)]
#[case::account_renamed(
    shop(&policy("p", FROM_WEB)),
    shop(&policy("p", FROM_WEB)).replacen("web: {}", "web: {serviceAccount: site}", 1),
    "web -> orders:8080: allow -> deny",
    true
)]
#[case::strict_mtls(
    shop(""),
    shop(&object("PeerAuthentication", "p", "mtls: {mode: STRICT}")),
    "unmeshed -> orders:8080: allow -> refused",
    true
)]
#[case::audience(
    jwt("{issuer: id}"),
    jwt("{issuer: id, audiences: [api]}"),
    "orders -> orders:8080 token=token-1: allow -> bad-token",
    true
)]
#[case::token_moved(
    jwt("{issuer: id}"),
    jwt("{issuer: id, fromHeaders: [{name: x-jwt}]}"),
    "orders -> orders:8080 headers.x-jwt=<masked:ce6f>: allow -> bad-token",
    false
)]
#[case::port_becomes_tcp(
    shop(&paths("['*']")),
    shop(&paths("['*']")).replacen("orders: {}", "orders: {ports: {8080: tcp}}", 1),
    "orders -> orders:8080 protocol=http1: allow -> deny",
    true
)]
#[case::port_in_no_service(
    shop(""),
    shop(&policy("p", "action: DENY, rules: [{to: [{operation: {ports: ['9090']}}]}]")),
    "unmeshed -> orders:9090 direct: allow -> deny",
    true
)]
#[case::normalization(
    shop(&paths("[/a]")),
    format!("mesh: {{pathNormalization: {{normalization: MERGE_SLASHES}}}}\n{}", shop(&paths("[/a]"))),
    "orders -> orders:8080 path=//a: deny -> allow",
    false
)]
#[case::a_short_name_of_the_service(
    shop(&for_web_at("[orders.default]")),
    shop(&for_web_at("[orders.default, orders]")),
    "web -> orders:8080 host=orders: deny -> allow",
    true
)]
#[case::a_host_that_only_a_gateway_sends(
    strict_behind_web("[a.test]"),
    strict_behind_web("[a.test, b.test]"),
    "unmeshed -> orders:8080 via=web:8080 host=b.test: deny -> allow",
    true
)]
#[case::another_host_loses_its_mtls(
    shop(&policy("p", FROM_WEB)).replacen("orders: {}", "orders: {ports: {8080: auto}}", 1),
    shop(&policy("p", FROM_WEB)),
    "web -> orders:8080 host=other.example: allow -> deny",
    true
)]
#[case::workload_added(shop(""), "workloads: {orders: {}, web: {}, db: {}}".into(), "web -> db:8080: absent -> allow", true)]
#[case::caller_removed(
    shop(&policy("p", FROM_WEB)),
    shop(&policy("p", FROM_WEB)).replacen(", web: {}", "", 1),
    "web -> orders:8080: allow -> absent",
    true
)]
#[case::gateway_asks_for_a_certificate(
    "workloads: {edge: {kind: gateway, ports: {443: https}}}".into(),
    "workloads: {edge: {kind: gateway, ports: {443: {protocol: https, tls: MUTUAL}}}}".into(),
    "unmeshed -> edge:443 protocol=http1: allow -> refused",
    true
)]
#[case::gateway_keeps_the_token(
    behind_gateway(true),
    behind_gateway(false),
    "unmeshed -> orders:8080 via=edge:8080 token=token-1: allow -> deny",
    false
)]
#[case::no_workloads(
    paths("[/a]"),
    paths("[/a, /b]"),
    "orders -> orders:8080 path=/b: deny -> allow",
    false
)]
#[case::no_workloads_and_only_two_selectors_together(
    policy("shut", "rules: []"),
    policy("shut", "rules: []") + &policy("open", "rules: [{}]").replace("app: orders", "version: v2"),
    "unmeshed -> orders-v2:8080: deny -> allow",
    false
)]
fn envoy_confirms(
    #[case] old: String,
    #[case] new: String,
    #[case] change: &str,
    #[case] exhaustive: bool,
) {
    let ran = diff(&old, &new, "--format json").exits(1);
    assert!(changes(&ran).iter().any(|found| found == change), "{:#?}", changes(&ran));
    let report = ran.json();
    assert!(
        report["changes"].as_array().unwrap().iter().all(|change| change["confirmed"] == true),
        "{report:#}"
    );
    assert_eq!(report["exhaustive"], exhaustive, "{}", report["sampled"]);
}

#[test]
fn a_reviewer_reads_the_rule_and_the_class() {
    diff(&shop(&paths("[/a]")), &shop(&paths("[/a, /b, '/c/*']")), "")
        .exits(1)
        .prints("orders:8080\n  newly allowed\n    old: deny, no rule matches in default/paths (old.yaml:5)\n")
        .prints("    new: allow, by default/paths rule 0 (new.yaml:6)\n")
        .prints("    anyone: any method on /b or /c/*\n      such as unmeshed -> orders:8080 path=/b\n")
        .prints("1 change: 1 newly allowed; nothing else changes (exhaustive)")
        .prints("confirmed on Envoy");
}

#[rstest]
#[case::same(shop(&paths("[/a]")), true)]
#[case::renamed(shop(&paths("[/a]")).replace("name: paths", "name: other"), true)]
#[case::split_into_a_deny(
    shop(&(paths("['/a*']") + &policy("p", "action: DENY, rules: [{to: [{operation: {notPaths: [/a]}}]}]"))),
    true
)]
#[case::selects_nothing(shop(&(paths("[/a]") + &policy("p", "rules: [{}]").replace("orders", "gone"))), false)]
#[case::a_host_that_no_sidecar_sends_over_mtls(shop(&(paths("[/a]") + &for_web_at("[a.test]"))), false)]
#[case::unknown_pod_address(
    shop(&(paths("[/a]") + &policy("p", "rules: [{when: [{key: destination.ip, values: [10.0.0.1]}]}]"))),
    false
)]
fn no_change_is_proven_or_said_to_be_sampled(#[case] new: String, #[case] exhaustive: bool) {
    let ran = diff(&shop(&paths("[/a]")), &new, "--predict-only --format json")
        .exits(if exhaustive { 0 } else { 4 });
    assert_eq!(
        (&ran.json()["changes"], &ran.json()["exhaustive"]),
        (&json!([]), &json!(exhaustive))
    );
}

#[rstest]
#[case::keys(jwt("{issuer: id, jwksUri: 'https://a.test/keys'}"), "keys may have changed")]
#[case::envoy_filter(
    shop(
        "---\napiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: f}\nspec: {host: a.test}"
    ),
    "has changed: EnvoyFilter default/f"
)]
fn an_edit_to_what_is_not_modelled_ends_the_proof(#[case] old: String, #[case] gap: &str) {
    diff(&old, &old, "--predict-only").exits(0).prints("(exhaustive)");
    let ran = diff(&old, &old.replace("a.test", "b.test"), "--predict-only").exits(4);
    ran.prints(gap).prints("sampled and not proven").logs("--allow-sampled");
    let ran = diff(&old, &old.replace("a.test", "b.test"), "--predict-only --allow-sampled");
    ran.exits(0).prints("sampled and not proven");
}

#[test]
fn promoting_enforces_the_dry_run_policies() {
    let deny = policy(
        "p",
        "action: DENY, rules: [{to: [{operation: {methods: [PUT], ports: ['8080']}}]}]",
    );
    let dry_run = deny.replace("name: p", "name: p, annotations: {istio.io/dry-run: 'true'}");
    let ran = Sandbox::new()
        .run_with_input("diff - --promote-dry-run --format json", &shop(&dry_run))
        .exits(1);
    let change = &ran.json()["changes"][0];
    assert_eq!(change["request"]["method"], "PUT");
    assert_eq!([&change["old"]["dryRun"], &change["new"]["body"]], ["deny", "RBAC: access denied"]);
    Sandbox::with("a.yaml", shop(&deny))
        .run("diff a.yaml --promote-dry-run")
        .exits(2)
        .logs("no dry-run policy");
}

#[test]
fn a_change_that_envoy_does_not_confirm_is_loud() {
    // These filters let everything through, whatever the policies say.
    let workloads = "workloads: {orders: {filters: open.yaml}}\n";
    let sandbox = Sandbox::with("open.yaml", super::generate::OPEN_FILTERS);
    sandbox.write("old.yaml", workloads);
    sandbox.write("new.yaml", format!("{workloads}{}", paths("[/a]")));
    let ran = sandbox.run("diff old.yaml new.yaml").exits(1).logs("Envoy did not confirm");
    ran.prints("NOT CONFIRMED new: predicted deny status=403").prints("(sampled)");

    let report = sandbox.run("diff old.yaml new.yaml --format json").exits(1).json();
    let change = &report["changes"][0];
    assert_eq!(
        [&change["new"]["verdict"], &change["predicted"]["new"]["verdict"]],
        ["allow", "deny"]
    );
    assert_eq!([&change["confirmed"], &report["exhaustive"]], [false, false]);
}

#[rstest]
#[case::one_side("diff a.yaml", 2, "<NEW>")]
#[case::missing("diff a.yaml b.yaml", 2, "`b.yaml` does not exist")]
#[case::stdin_twice("diff - -", 2, "only one of the two sides")]
#[case::nothing("diff empty.yaml empty.yaml", 2, "neither side has")]
#[case::no_envoy("diff a.yaml a.yaml --envoy ./no-envoy", 3, "no-envoy")]
fn refusals(#[case] command: &str, #[case] code: i32, #[case] message: &str) {
    let sandbox = Sandbox::with("a.yaml", SHOP);
    sandbox.write("empty.yaml", "");
    sandbox.run(command).exits(code).logs(message);
}

fn for_ops(operation: &str) -> String {
    let rule = format!(
        "{{from: [{{source: {{namespaces: [ops]}}}}], to: [{{operation: {{{operation}}}}}]}}"
    );
    shop(&policy("p", &format!("rules: [{rule}]")))
}

#[rstest]
#[case::one_more_method(
    for_ops("methods: [GET], paths: ['/a/*']"),
    for_ops("methods: [GET, PUT], paths: ['/a/*']"),
    "ops/*: PUT /a/*"
)]
#[case::a_wider_prefix(
    for_ops("paths: ['/a/b/*']"),
    for_ops("paths: ['/a/*']"),
    "ops/*: any method on /a/* but not /a/b/*"
)]
#[case::two_fields_at_once(
    for_ops("methods: [GET], paths: [/a]"),
    for_ops("methods: [GET, PUT], paths: [/a, /b]"),
    "ops/*: GET or PUT /a or /b; except GET /a"
)]
#[case::first_allow(shop(""), shop(&policy("p", FROM_WEB)), "any-identity: any request, not from cluster.local/ns/default/sa/web")]
#[case::expired(
    shop(""),
    jwt("{issuer: id}"),
    "unmeshed: any request, with a token of id that is expired"
)]
fn a_change_is_told_as_a_class(#[case] old: String, #[case] new: String, #[case] class: &str) {
    let report = diff(&old, &new, "--predict-only --format json").exits(1).json();
    let words = |change: &serde_json::Value| {
        format!("{}: {}", change["from"].as_str().unwrap(), change["when"].as_str().unwrap())
    };
    let classes: Vec<_> = report["changes"].as_array().unwrap().iter().map(words).collect();
    assert!(classes.iter().any(|found| found == class), "{classes:#?}");
}

#[test]
fn markdown_has_a_row_for_each_class() {
    let ran =
        diff(&shop(&paths("[/a]")), &shop(&paths("[/a, '/b/*']")), "--format markdown").exits(1);
    let ran = ran.prints("| `anyone` | `orders:8080` | `any method on /b/*`<br>Such as");
    assert!(
        ran.stdout.starts_with("### meshverdict diff: 1 change: 1 newly allowed; nothing else")
    );
}
