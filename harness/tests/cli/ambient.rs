//! Ambient mode in each command, and what is refused of it.

use rstest::rstest;
use serde_json::Value;

use crate::support::Sandbox;

const SIDECARS: &str = "istio-injection: enabled";
const AMBIENT: &str = "istio.io/dataplane-mode: ambient";
const BOUND: &str = "istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint";
const PODS: &str = "
---
{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}}, spec: {serviceAccountName: web}}
---
{apiVersion: v1, kind: Pod, metadata: {name: orders, labels: {app: orders}}}
---
{apiVersion: v1, kind: Service, metadata: {name: orders}, spec: {selector: {app: orders}, ports: [{name: http, port: 80}]}}
";
const WAYPOINT: &str = "---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: waypoint}
spec: {gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}
";
const ON_PODS: &str = "selector: {matchLabels: {app: orders}}";
const ON_SERVICE: &str = "targetRefs: [{group: '', kind: Service, name: orders}]";
const NO_ADMIN: &str = "action: DENY, rules: [{to: [{operation: {paths: [/admin]}}]}]";
const ONLY_WAYPOINT: &str =
    "rules: [{from: [{source: {principals: [cluster.local/ns/default/sa/waypoint]}}]}]";

/// The policies are `p0`, `p1` and so on, each with what it is aimed at.
fn mesh(labels: &str, policies: &[(&str, &str)]) -> String {
    let policy = |(index, (aim, spec)): (usize, &(&str, &str))| {
        format!(
            "---\n{{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {{name: p{index}}}, spec: {{{aim}, {spec}}}}}\n"
        )
    };
    let waypoint = if labels == BOUND { WAYPOINT } else { "" };
    let namespace = format!(
        "---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: default, labels: {{{labels}}}}}}}"
    );
    format!(
        "{namespace}{PODS}{waypoint}{}",
        String::from_iter(policies.iter().enumerate().map(policy))
    )
}

fn case(request: &str, mesh: &str) -> Sandbox {
    Sandbox::with("a.case.yaml", format!("requests: [{{{request}}}]\n{mesh}"))
}

fn diff(old: &str, new: &str) -> Value {
    let sandbox = Sandbox::with("old.yaml", old);
    sandbox.write("new.yaml", new);
    let json = sandbox.run("diff old.yaml new.yaml --format json").json();
    assert!(
        json["changes"].as_array().unwrap().iter().all(|change| change["confirmed"] == true),
        "{json:#}"
    );
    json
}

fn has_change(json: &Value, direction: &str, from: &str, path: Option<&str>) -> bool {
    json["changes"].as_array().unwrap().iter().any(|change| {
        let request = &change["request"];
        change["direction"] == direction
            && request["from"] == from
            && path.is_none_or(|path| request["path"] == path)
    })
}

#[test]
fn ztunnels_answer_says_that_it_is_simulated_in_every_format() {
    let sandbox = case(
        "from: web, to: orders, expect: allow",
        &mesh(AMBIENT, &[(ON_PODS, "action: DENY, rules: [{}]")]),
    );
    let words = "ztunnel at orders, simulated: default/p0";
    sandbox.run("run a.case.yaml --report-html a.html --report-junit a.xml").exits(1).prints(words);
    assert!(["a.html", "a.xml"].iter().all(|file| sandbox.read(file).contains(words)));
    let json = sandbox.run("run a.case.yaml --format json").json();
    let observed = &json["runs"][0]["cases"][0]["probes"][0]["observed"];
    assert!(
        observed["simulated"] == true
            && observed["policy"] == "default/p0"
            && observed["rule"].is_null()
    );
}

#[test]
fn anyone_finds_the_way_around_a_waypoint() {
    let request = "from: anyone, to: orders, path: /admin, expect: blocked";
    case(request, &mesh(BOUND, &[(ON_SERVICE, NO_ADMIN)]))
        .run("run a.case.yaml")
        .exits(1)
        .prints("unmeshed");
    case(request, &mesh(BOUND, &[(ON_SERVICE, NO_ADMIN), (ON_PODS, ONLY_WAYPOINT)]))
        .run("run a.case.yaml")
        .exits(0);
}

#[rstest]
#[case::to_a_waypoint("from: web, to: 'waypoint:15008', direct: true", ("", ""), "is a waypoint")]
#[case::from_a_waypoint("from: waypoint, to: orders", ("", ""), "it is a waypoint")]
#[case::another_class("from: web, to: orders", ("istio-waypoint", "other"), "not a stock one")]
#[case::service_address("from: web, to: orders", ("to: [{operation: {paths: [/admin]}}]", "when: [{key: destination.ip, values: [10.0.0.1]}]"), "destination.ip")]
fn what_is_not_modelled_is_refused(
    #[case] request: &str,
    #[case] edit: (&str, &str),
    #[case] error: &str,
) {
    let ran = case(request, &mesh(BOUND, &[(ON_SERVICE, NO_ADMIN)]).replace(edit.0, edit.1))
        .run("run a.case.yaml")
        .exits(2);
    assert!(
        format!("{}{}", ran.stdout, ran.stderr).contains(error),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
}

#[test]
fn explain_names_the_layer_and_the_identity_that_it_saw() {
    let sandbox = Sandbox::with(
        "mesh.yaml",
        mesh(BOUND, &[(ON_SERVICE, NO_ADMIN), (ON_PODS, ONLY_WAYPOINT)]),
    );
    let explain =
        |flags: &str| sandbox.run(&format!("explain mesh.yaml --to orders {flags}")).exits(0);
    explain("--from web --path /admin")
        .prints("deny: at waypoint, the DENY policy default/p0 rule 0");
    explain("--from web")
        .prints("an HBONE tunnel from the waypoint")
        .prints("sa/waypoint, at")
        .prints("ztunnel, which is simulated");
    explain("--from unmeshed").prints("this call does not cross waypoint");
    sandbox.run("inventory mesh.yaml").prints("80 http, behind the waypoint waypoint");
    sandbox.run("translate mesh.yaml --to orders").prints("policy[p0]");
}

#[test]
fn diff_shows_what_a_migration_loses() {
    let before = mesh(SIDECARS, &[(ON_PODS, NO_ADMIN)]);
    let relabelled = diff(&before, &mesh(AMBIENT, &[(ON_PODS, NO_ADMIN)]));
    assert!(
        has_change(&relabelled, "newly-allowed", "web", Some("/admin"))
            && relabelled["exhaustive"] == true
    );
    let moved = diff(&before, &mesh(BOUND, &[(ON_SERVICE, NO_ADMIN)]));
    assert!(has_change(&moved, "newly-allowed", "unmeshed", Some("/admin")));
    let closed = diff(&before, &mesh(BOUND, &[(ON_SERVICE, NO_ADMIN), (ON_PODS, ONLY_WAYPOINT)]));
    assert!(
        has_change(&closed, "newly-denied", "unmeshed", None)
            && !has_change(&closed, "newly-allowed", "web", Some("/admin"))
    );
}

#[rstest]
#[case::another_path(("/admin", "/admins"), true)]
#[case::to_the_pods((ON_SERVICE, ON_PODS), true)]
#[case::unbound(("use-waypoint: waypoint", "use-waypoint: none"), true)]
#[case::for_pods(("metadata: {name: waypoint}", "metadata: {name: waypoint, labels: {istio.io/waypoint-for: workload}}"), true)]
#[case::renamed(("name: p0", "name: other"), false)]
fn diff_follows_edits_at_a_waypoint(#[case] edit: (&str, &str), #[case] changes: bool) {
    let old = mesh(BOUND, &[(ON_SERVICE, NO_ADMIN)]);
    let json = diff(&old, &old.replace(edit.0, edit.1));
    assert_eq!(has_change(&json, "newly-allowed", "web", Some("/admin")), changes, "{json:#}");
    assert_eq!(json["exhaustive"], true, "{json:#}");
}

#[test]
fn reach_claims_no_proof_past_a_service_that_it_does_not_call() {
    let second = "---\n{apiVersion: v1, kind: Service, metadata: {name: open}, spec: {selector: {app: orders}, ports: [{name: http, port: 80}]}}";
    let mesh = mesh(BOUND, &[(ON_SERVICE, NO_ADMIN), (ON_PODS, ONLY_WAYPOINT)]);
    Sandbox::with("mesh.yaml", mesh + second)
        .run("reach mesh.yaml")
        .prints("meet different policies at a waypoint");
}

#[test]
fn generate_covers_a_waypoints_rules() {
    let sandbox = Sandbox::with(
        "mesh.yaml",
        mesh(BOUND, &[(ON_SERVICE, NO_ADMIN), (ON_PODS, ONLY_WAYPOINT)]),
    );
    sandbox.run("generate mesh.yaml --output a.case.yaml").exits(0);
    sandbox.run("run a.case.yaml --coverage").exits(0).prints("2 of 2 rules matched");
}

#[rstest]
#[case::denies_nothing(AMBIENT, &[(ON_PODS, NO_ADMIN)], "this rule denies nothing", true)]
#[case::denies_more(AMBIENT, &[(ON_PODS, "action: DENY, rules: [{to: [{operation: {ports: ['80'], paths: [/admin]}}]}]")], "denies other requests", true)]
#[case::allows_nothing(AMBIENT, &[(ON_PODS, "rules: [{to: [{operation: {methods: [GET]}}]}]")], "allows nothing", true)]
#[case::address(BOUND, &[(ON_SERVICE, "rules: [{from: [{source: {ipBlocks: [10.0.0.0/8]}}]}]"), (ON_PODS, ONLY_WAYPOINT)], "never matches", false)]
#[case::bypass(BOUND, &[(ON_SERVICE, NO_ADMIN)], "warning[waypoint-bypass]", true)]
fn lint_finds(
    #[case] labels: &str,
    #[case] policies: &[(&str, &str)],
    #[case] words: &str,
    #[case] has_witness: bool,
) {
    let ran = Sandbox::with("mesh.yaml", mesh(labels, policies))
        .run("lint mesh.yaml")
        .exits(1)
        .prints(words);
    assert_eq!(ran.stdout.contains("witness:"), has_witness, "{}", ran.stdout);
}

#[test]
fn lint_finds_the_tcp_port_that_a_waypoint_cuts() {
    let mesh = mesh(BOUND, &[(ON_SERVICE, NO_ADMIN), (ON_PODS, ONLY_WAYPOINT)]);
    Sandbox::with("mesh.yaml", mesh.replace("port: 80}", "port: 80}, {name: tcp, port: 5432}"))
        .run("lint mesh.yaml")
        .exits(1)
        .prints("connections to orders.default.svc.cluster.local:5432");
}

#[test]
fn lint_is_quiet_where_only_the_waypoint_gets_in() {
    Sandbox::with("mesh.yaml", mesh(BOUND, &[(ON_SERVICE, NO_ADMIN), (ON_PODS, ONLY_WAYPOINT)]))
        .run("lint mesh.yaml")
        .exits(0);
}

#[rstest]
#[case::another_rule(("/admin", "/admins"), false)]
#[case::waypoint_gone(("metadata: {name: waypoint}", "metadata: {name: other}"), false)]
#[case::caller_gets_a_sidecar((AMBIENT, SIDECARS), false)]
#[case::renamed(("name: p0", "name: other"), true)]
fn diff_claims_no_proof_at_a_waypoint_with_no_workload_behind_it(
    #[case] edit: (&str, &str),
    #[case] is_proven: bool,
    #[values(
        "apiVersion: v1, kind: Service, spec: {selector: {app: api}, ports: [{name: http, port: 80}]}",
        "apiVersion: networking.istio.io/v1, kind: ServiceEntry, spec: {hosts: [api.test], resolution: DNS, ports: [{number: 80, name: http, protocol: HTTP}]}"
    )]
    bound: &str,
) {
    let on_waypoint =
        "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]";
    let label = "labels: {istio.io/use-waypoint: waypoint}";
    let old = mesh(AMBIENT, &[(on_waypoint, NO_ADMIN)]).replace(PODS, "\n");
    let old = format!(
        "{old}{WAYPOINT}---\n{{metadata: {{name: api, {label}}}, {bound}}}\n---
{{apiVersion: v1, kind: Pod, metadata: {{name: web}}}}"
    );
    let sandbox = Sandbox::with("old.yaml", &old);
    sandbox.write("new.yaml", old.replace(edit.0, edit.1));
    let ran = sandbox.run("diff old.yaml new.yaml --predict-only");
    assert_eq!(
        ran.stdout.contains("may fare differently at a waypoint"),
        !is_proven,
        "{}",
        ran.stdout
    );
    assert_eq!(ran.stdout.contains("(exhaustive)"), is_proven, "{}", ran.stdout);
}

#[test]
fn a_migration_does_not_list_the_sidecars_own_ports() {
    let json = diff(&mesh(SIDECARS, &[]), &mesh(AMBIENT, &[]));
    assert!(!json.to_string().contains(":15021"), "{json:#}");
}

#[rstest]
#[case::no_kind("orders: {}", 2)]
#[case::said_to_have_a_sidecar("orders: {kind: sidecar}", 0)]
#[case::beside_an_ambient_pod("orders: {}, batch: {kind: ambient}", 0)]
fn a_waypoint_alone_gives_no_sidecars_verdict(#[case] workloads: &str, #[case] code: i32) {
    let request = "{from: other/web, to: orders, expect: allow}";
    let case = format!("workloads: {{{workloads}}}\nrequests: [{request}]\n{WAYPOINT}");
    Sandbox::with("a.case.yaml", case).run("run a.case.yaml").exits(code);
}

#[test]
fn reach_says_simulated_in_a_spreadsheet() {
    Sandbox::with("mesh.yaml", mesh(AMBIENT, &[]))
        .run("reach mesh.yaml --format csv")
        .prints(r#""confirmed","simulated""#)
        .prints(r#""true","true""#);
}

#[rstest]
#[case::only_one_has_a_waypoint("istio.io/use-waypoint: waypoint", 2)]
#[case::alike("a: b", 0)]
fn ztunnel_may_take_any_entry_for_a_host(#[case] label: &str, #[case] code: i32) {
    let entry = |namespace: &str, label: &str| {
        format!(
            "---\n{{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {{name: api, namespace: {namespace}, labels: {{{label}}}}},
 spec: {{hosts: [api.test], addresses: [198.18.0.1], resolution: DNS, ports: [{{number: 80, name: http, protocol: HTTP}}]}}}}\n"
        )
    };
    let head = "workloads: {api.test: {kind: external, ip: 198.18.0.1, ports: {80: http}}}\n";
    let objects =
        [head, &mesh(AMBIENT, &[]), WAYPOINT, &entry("default", label), &entry("other", "")];
    case("from: web, to: api.test", &objects.concat()).run("run a.case.yaml").exits(code);
}
