//! NetworkPolicies in each command, and what makes them unusable.

use rstest::rstest;

use crate::support::Sandbox;

const MESH: &str = "
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio-injection: enabled}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop, labels: {app: web}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: batch, namespace: shop, labels: {app: batch}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: agent, namespace: ops, labels: {app: agent}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: node, namespace: shop, labels: {app: node}}, spec: {hostNetwork: true}}
---
{apiVersion: v1, kind: Pod, metadata: {name: orders, namespace: shop, labels: {app: orders}}}
---
{apiVersion: v1, kind: Service, metadata: {name: orders, namespace: shop}, spec: {selector: {app: orders}, ports: [{name: http, port: 80}]}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin, namespace: shop}
spec: {action: DENY, rules: [{to: [{operation: {ports: ['80'], paths: [/admin]}}]}]}
";
const FROM_WEB: &str = "{from: [{podSelector: {matchLabels: {app: web}}}]}";

fn with_rule(rule: &str) -> String {
    let head = "apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: fence, namespace: shop}";
    format!(
        "{MESH}---\n{{{head}, spec: {{podSelector: {{matchLabels: {{app: orders}}}}, ingress: [{rule}]}}}}\n"
    )
}

fn case(request: &str, rule: &str) -> Sandbox {
    Sandbox::with(
        "a.case.yaml",
        format!("requests: [{{to: orders, {request}}}]{}", with_rule(rule)),
    )
}

#[test]
fn a_refusal_says_that_it_is_simulated_in_every_format() {
    let sandbox = case("from: [web, batch], expect: allow", FROM_WEB);
    let note = "NetworkPolicies, which is simulated: shop/fence";
    let ran = sandbox.run("run a.case.yaml --report-html a.html --report-junit a.xml").exits(1);
    ran.prints("NetworkPolicy at orders, simulated: no rule of shop/fence (a.case.yaml:")
        .prints(note);
    for file in ["a.html", "a.xml"] {
        assert!(sandbox.read(file).contains("NetworkPolicy at orders, simulated"), "{file}");
    }
    let json = sandbox.run("run a.case.yaml --format json").json();
    let probes = &json["runs"][0]["cases"][0]["probes"];
    for answer in ["predicted", "observed"] {
        assert_eq!(probes[1][answer]["simulated"], true);
        assert_eq!(probes[1][answer]["policy"], "shop/fence");
        assert!(probes[0][answer]["simulated"].is_null() && probes[1][answer]["rule"].is_null());
    }
    sandbox.run("run a.case.yaml --ignore NetworkPolicy").exits(0);
}

#[rstest]
#[case::namespace_labels(
    "from: agent",
    "{from: [{namespaceSelector: {matchLabels: {team: ops}}}]}",
    Some("Namespace ops")
)]
#[case::namespace_name(
    "from: agent",
    "{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ops}}}]}",
    None
)]
#[case::admitted_anyway(
    "from: agent",
    "{from: [{namespaceSelector: {matchLabels: {team: ops}}}]}, {}",
    None
)]
#[case::denied_anyway(
    "from: agent, path: /admin",
    "{from: [{namespaceSelector: {matchLabels: {team: ops}}}]}",
    None
)]
#[case::on_another_port(
    "from: agent",
    "{from: [{namespaceSelector: {matchLabels: {team: ops}}}], ports: [{port: 81}]}",
    None
)]
#[case::private_block(
    "from: web",
    "{from: [{ipBlock: {cidr: 10.0.0.0/8}}]}",
    Some("Give it an `ip`")
)]
#[case::with_an_address("from: web, ip: 10.0.0.1", "{from: [{ipBlock: {cidr: 10.0.0.0/8}}]}", None)]
#[case::one_node("from: web", "{from: [{ipBlock: {cidr: 10.0.0.1/32}}]}", None)]
#[case::public_block("from: web", "{from: [{ipBlock: {cidr: 35.191.0.0/16}}]}", None)]
#[case::host_network("from: node", "{from: [{podSelector: {}}]}", Some("host network"))]
fn what_the_input_lacks_is_not_guessed(
    #[case] request: &str,
    #[case] rule: &str,
    #[case] error: Option<&str>,
) {
    let ran = case(request, rule).run("run a.case.yaml");
    match error {
        Some(error) => ran.exits(2).prints(error),
        None => ran.exits(0),
    };
}

#[rstest]
#[case::misspelt_peers("{form: []}", "did you mean `from`?")]
#[case::egress_key("{to: []}", "unknown key `to`")]
#[case::labels_with_no_key("{from: [{podSelector: {app: web}}]}", "unknown key `app`")]
#[case::empty_peer("{from: [{}]}", "either selectors or an `ipBlock`")]
#[case::bare_address("{from: [{ipBlock: {cidr: 10.0.0.1}}]}", "not an address range")]
#[case::exception_outside(
    "{from: [{ipBlock: {cidr: 10.0.0.0/8, except: [11.0.0.0/16]}}]}",
    "not a part of"
)]
#[case::backwards_range("{ports: [{port: 90, endPort: 80}]}", "from 90 to")]
#[case::named_range("{ports: [{port: http, endPort: 80}]}", "needs a number")]
#[case::operator(
    "{from: [{podSelector: {matchExpressions: [{key: a, operator: in, values: [b]}]}}]}",
    "did you mean `In`?"
)]
#[case::no_values(
    "{from: [{podSelector: {matchExpressions: [{key: a, operator: In}]}}]}",
    "needs `values`"
)]
fn what_the_api_server_rejects_is_an_error(#[case] rule: &str, #[case] error: &str) {
    case("from: web", rule).run("run a.case.yaml").exits(2).logs(error).logs("a.case.yaml:");
}

#[rstest]
#[case::address("{from: [{ipBlock: {cidr: 203.0.113.0/24}}]}", "ip=203.0.113.1")]
#[case::namespace(
    "{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: partner}}}]}",
    "partner/stranger"
)]
fn anyone_tries_whom_a_rule_admits(#[case] rule: &str, #[case] caller: &str) {
    case("from: anyone, expect: blocked", rule).run("run a.case.yaml").exits(1).prints(caller);
}

#[test]
fn explain_names_both_layers() {
    let sandbox = Sandbox::with("mesh.yaml", with_rule(FROM_WEB));
    let explain =
        |path| sandbox.run(&format!("explain mesh.yaml --from batch --to orders --path {path}"));
    let refusal = "admits batch to port 80 (simulated)";
    explain("/")
        .prints("refused: at orders")
        .prints(refusal)
        .prints("the mesh alone would allow it");
    explain("/admin").prints("deny: at orders, the DENY policy shop/no-admin").prints(refusal);
}

#[test]
fn diff_finds_who_gains_and_who_loses() {
    let sandbox = Sandbox::with("old.yaml", with_rule(FROM_WEB));
    sandbox.write("new.yaml", with_rule(&FROM_WEB.replace("web", "batch")));
    let json = sandbox.run("diff old.yaml new.yaml --format json").exits(1).json();
    let changes = json["changes"].as_array().unwrap();
    let direction = |from: &str| {
        changes
            .iter()
            .find(|change| change["request"]["from"] == from)
            .map(|change| change["direction"].clone())
    };
    assert_eq!(direction("batch").unwrap(), "newly-allowed");
    assert_eq!(direction("web").unwrap(), "newly-denied");
    assert_eq!(direction("agent"), None);
    assert!(
        changes.iter().all(|change| change["confirmed"] == true) && json["exhaustive"] == false
    );
}

#[rstest]
#[case::a_workload(FROM_WEB, 0, "web: ")]
#[case::a_namespace("{from: [{podSelector: {}}]}", 0, "shop/*")]
#[case::other_pods(
    "{from: [{podSelector: {matchLabels: {app: absent}}}]}",
    4,
    "labels that the input does not show"
)]
#[case::other_namespaces(
    "{from: [{namespaceSelector: {matchLabels: {team: ops}}}]}",
    4,
    "labels that the input does not show"
)]
fn reach_claims_no_more_than_the_rules_admit(
    #[case] rule: &str,
    #[case] code: i32,
    #[case] words: &str,
) {
    let mesh = with_rule(rule).replace(", spec: {hostNetwork: true}", "");
    Sandbox::with("mesh.yaml", mesh).run("reach mesh.yaml --to orders").exits(code).prints(words);
}

#[rstest]
#[case::in_the_input("web", true)]
#[case::absent("absent", false)]
fn diff_proves_an_edit_only_if_it_can_call_as_the_pods_that_are_admitted(
    #[case] app: &str,
    #[case] is_proven: bool,
) {
    let old = with_rule(&FROM_WEB.replace("web", app));
    let old = old.replace("{action: DENY", "{selector: {matchLabels: {app: orders}}, action: DENY");
    let sandbox = Sandbox::with("old.yaml", &old);
    sandbox.write("new.yaml", old.replace("/admin]", "/other]"));
    let json = sandbox.run("diff old.yaml new.yaml --format json").json();
    assert_eq!(json["exhaustive"], is_proven, "{json:#}");
}

#[test]
fn diff_does_not_say_that_a_new_policy_refuses_those_that_it_admits() {
    let sandbox = Sandbox::with("old.yaml", MESH);
    sandbox.write("new.yaml", with_rule(FROM_WEB));
    sandbox.run("diff old.yaml new.yaml").prints("from a caller that no NetworkPolicy admits");
}
