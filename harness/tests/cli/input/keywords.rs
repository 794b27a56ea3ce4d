//! What `anyone`, `everywhere`, an account and `blocked` stand for. `cases/keywords` has the passing
//! side; this has what they add, and when they fail.

use rstest::rstest;

use super::{column, object, policy, predict, report};
use crate::support::{Ran, Sandbox};

/// `pod` is the keys of its pod template.
fn deployment(name: &str, pod: &str) -> String {
    object("apps/v1 Deployment", &format!("name: {name}"), &format!("template: {{{pod}}}"))
}

fn service(name: &str, ports: &str) -> String {
    let spec = format!("selector: {{app: web}}, ports: [{ports}]");
    object("v1 Service", &format!("name: {name}"), &spec)
}

fn istio(kind: &str, metadata: &str, spec: &str) -> String {
    let group = if kind.contains("Auth") { "security" } else { "networking" };
    object(&format!("{group}.istio.io/v1 {kind}"), metadata, spec)
}

/// The ids of the probes of one entry of `requests`, without ` -> orders:8080`.
fn ids(head: &str, entry: &str, objects: &str) -> Vec<String> {
    let case = format!("namespace: shop\n{head}\nrequests: [{{{entry}}}]{objects}");
    let ids = column(&report(predict(&case)), "/id");
    ids.iter().map(|id| id.replace(" -> orders:8080", "")).collect()
}

#[rstest]
#[case::principal("principals: [cluster.local/ns/old/sa/debug]", "old/debug")]
#[case::of_a_workload("principals: [cluster.local/ns/shop/sa/orders]", "")]
#[case::under_an_alias("principals: [old.test/ns/shop/sa/orders]", "")]
#[case::foreign("principals: [far.test/ns/a/sa/b]", "far.test/ns/a/sa/b")]
#[case::negated("notPrincipals: [cluster.local/ns/old/sa/debug]", "old/debug")]
#[case::star("principals: ['*']", "")]
#[case::prefix("principals: ['cluster.local/ns/lab/*']", "lab/stranger")]
#[case::prefix_of_an_account("principals: ['cluster.local/ns/lab/sa/ci-*']", "lab/ci-stranger")]
#[case::suffix("principals: ['*/sa/orders']", "stranger/orders")]
#[case::any_domain("principals: ['*.test/ns/a/sa/b']", "friend.test/ns/a/sa/b")]
#[case::no_principal("principals: [orders, 'a/b/*']", "")]
#[case::own_namespace("namespaces: [shop]", "shop/stranger")]
#[case::bare_account("serviceAccounts: [ci]", "shop/ci")]
#[case::trust_domain("trustDomains: [friend.test]", "friend.test/ns/stranger/sa/stranger")]
#[case::two_fields("namespaces: [lab], principals: ['*/sa/ci']", "lab/ci")]
#[case::range("ipBlocks: [10.0.0.0/8]", "unmeshed ip=10.0.0.1, stranger/stranger ip=10.0.0.1")]
#[case::range_of_the_default("remoteIpBlocks: [192.0.0.0/8]", "")]
#[case::ipv6("ipBlocks: ['fd00::/8'], namespaces: [lab]", "lab/stranger ip=fd00::1")]
#[case::workload_in_a_range(
    "serviceAccounts: [orders], ipBlocks: [10.1.2.3]",
    "shop/orders ip=10.1.2.3"
)]
fn anyone_adds(#[case] source: &str, #[case] expected: &str) {
    let head = "workloads: {orders: {}}\nmesh: {trustDomainAliases: [old.test], \
                caCertificates: [{trustDomains: [friend.test]}]}";
    let rules = format!("rules: [{{from: [{{source: {{{source}}}}}]}}]");
    let mut added = ids(head, "from: anyone, to: orders", &policy("p", &rules));
    added
        .retain(|id| !["orders", "shop/default", "stranger/stranger", "unmeshed"].contains(&&**id));
    assert_eq!(added.join(", "), expected);
}

#[rstest]
#[case::the_target("to: orders", true)]
#[case::its_gateway("to: stock, via: edge", true)]
#[case::another_target("to: stock", false)]
#[case::a_stated_address("to: orders, ip: 192.0.2.1", false)]
#[case::another_family("to: pinned", false)]
fn anyone_reads_the_policies_on_the_way(#[case] keys: &str, #[case] is_added: bool) {
    let head = "workloads: {orders: {labels: &on {guarded: y}}, edge: {kind: gateway, labels: *on}, \
                pinned: {ip: 10.0.0.1, labels: *on}, stock: {}}";
    let spec = "selector: {matchLabels: {guarded: 'y'}}, \
                rules: [{from: [{source: {ipBlocks: ['fd00::/8']}}]}]";
    let ids = ids(head, &format!("from: anyone, {keys}"), &policy("p", spec));
    assert_eq!(ids.iter().any(|id| id.contains("ip=fd00::1")), is_added, "{ids:?}");
}

#[rstest]
#[case::alike("", "", "", "shop/apps")]
#[case::one_opts_out("sidecar.istio.io/inject: 'false'", "", "", "a, b")]
#[case::sidecar_resource("x: z", "", &istio("Sidecar", "name: s", "workloadSelector: {labels: {x: z}}"), "a, b")]
#[case::destination_rule(
    "x: z",
    "",
    &istio("DestinationRule", "name: r", "host: orders, workloadSelector: {matchLabels: {x: z}}"),
    "a, b"
)]
#[case::a_label_that_nothing_reads("x: z", "", "", "shop/apps")]
#[case::one_is_excepted("", ", except: [{from: a, expect: allow}]", "", "a, b")]
fn an_account_has_a_probe_for_each_way_its_pods_call(
    #[case] labels: &str,
    #[case] except: &str,
    #[case] objects: &str,
    #[case] expected: &str,
) {
    let pod =
        |labels| format!("metadata: {{labels: {{{labels}}}}}, spec: {{serviceAccountName: apps}}");
    let objects = deployment("a", &pod("")) + &deployment("b", &pod(labels)) + objects;
    let entry = format!("from: shop/apps, to: orders{except}");
    assert_eq!(ids("workloads: {orders: {}}", &entry, &objects).join(", "), expected);
}

const WEB: &str = "metadata: {labels: {app: web}}, spec: {containers: [\
    {name: app, ports: [{containerPort: 8080}, {containerPort: 5005}]}, \
    {name: istio-proxy, ports: [{containerPort: 15000}]}]}";

#[rstest]
#[case::by_default("", "web:80, web:5005 direct")]
#[case::all_direct("direct: true", "web:8080 direct, web:5005 direct")]
#[case::both("direct: [false, true]", "web:80, web:8080 direct, web:5005 direct")]
#[case::services_only("direct: false", "web:80")]
fn everywhere_calls_each_port_once(#[case] keys: &str, #[case] expected: &str) {
    let ports = "{name: http, port: 80, targetPort: 8080}, {name: http-stats, port: 15090}";
    let objects = deployment("web", WEB) + &service("web", ports);
    let ids = ids("", &format!("from: a/b, to: everywhere, {keys}"), &objects);
    assert_eq!(ids.join(", ").replace("a/b -> ", ""), expected);
}

fn running_pod(name: &str, containers: &str) -> String {
    let metadata = format!("name: {name}, ownerReferences: [{{kind: Deployment, name: web}}]");
    object("v1 Pod", &metadata, &format!("containers: [{containers}]"))
        + "status: {phase: Running}\n"
}

fn everywhere(head: &str, objects: &str) -> Ran {
    let requests = "requests: [{from: unmeshed, to: everywhere, expect: allow}]";
    let web =
        deployment("web", WEB) + &service("web", "{port: 80, targetPort: 8080}, {port: 9000}");
    predict(&format!("namespace: shop\n{head}\n{requests}{web}{objects}"))
}

#[rstest]
#[case::machine(
    istio("WorkloadEntry", "name: vm", ""),
    "WorkloadEntry shop/vm",
    "workloads: {vm: {}}"
)]
#[case::group_of_machines(
    istio("WorkloadGroup", "name: vms", ""),
    "`ignore: [WorkloadGroup/shop/vms]`",
    "ignore: [WorkloadGroup/shop/vms]"
)]
#[case::unknown_kind(
    object(
        "jobs.example.test/v1 Training",
        "name: t",
        "worker: {template: {spec: {containers: []}}}"
    ),
    "Training shop/t",
    "ignore: [Training]"
)]
#[case::hidden_port(
    service("admin", "{port: 9000, targetPort: 80}"),
    "`admin.shop.svc.cluster.local:9000`",
    "workloads: {web: {ports: {81: {targetPort: 80}}}}"
)]
#[case::auto_passthrough(
    deployment("edge", "metadata: {labels: {app: edge}}, spec: {containers: [{name: istio-proxy}]}")
        + &istio(
            "Gateway",
            "name: across",
            "selector: {app: edge}, \
             servers: [{port: {number: 15443, protocol: TLS}, tls: {mode: AUTO_PASSTHROUGH}}]",
        ),
    "`ignore: [Gateway/shop/across]`",
    "ignore: [Gateway/shop/across]"
)]
#[case::pods_that_differ(
    running_pod("old", "{name: app}") + &running_pod("new", "{name: app}, {name: istio-proxy}"),
    "its pod new runs with a sidecar and old without one",
    "workloads: {web: {kind: unmeshed}}"
)]
fn everywhere_refuses_what_it_cannot_call(
    #[case] objects: String,
    #[case] words: &str,
    #[case] way_out: &str,
) {
    everywhere("", &objects).exits(2).logs("`everywhere` cannot call").logs(words);
    everywhere(way_out, &objects).exits(0);
}

#[rstest]
#[case::no_template(object("monitoring.example.test/v1 Alert", "name: a", "containers: []"))]
#[case::pattern_in_a_policy(object(
    "policy.example.test/v1 Rule",
    "name: a",
    "rules: [{pattern: {spec: {containers: []}}}]"
))]
#[case::owner_of_a_workload(
    object("apps.example.test/v1 Notebook", "name: a", "template: {spec: {containers: []}}")
        + &object("apps/v1 StatefulSet", "name: b, ownerReferences: [{kind: Notebook, name: a}]", "")
)]
fn everywhere_passes_over_other_objects(#[case] objects: String) {
    everywhere("", &objects).exits(0);
}

#[rstest]
#[case::renamed("orders-api", "", 2, "`orders` is in no manifest, but `orders-api` is")]
#[case::said_to_be_another("orders-api", "kind: sidecar", 0, "")]
#[case::unrelated("stock", "", 0, "each is taken to have a sidecar: orders.default")]
fn a_declared_workload_is_checked_against_the_manifests(
    #[case] deployed: &str,
    #[case] keys: &str,
    #[case] code: i32,
    #[case] words: &str,
) {
    let case = format!(
        "include: m.yaml\nworkloads: {{orders: {{{keys}}}}}\n\
         requests: [{{from: a/b, to: orders, expect: allow}}]"
    );
    let sandbox = Sandbox::with("a.case.yaml", case);
    sandbox.write("m.yaml", deployment(deployed, ""));
    let ran = sandbox.run("run a.case.yaml --predict-only").exits(code);
    assert!(format!("{}{}", ran.stdout, ran.stderr).contains(words), "{ran:?}");
}

#[test]
fn a_declared_workload_has_no_port_names() {
    let objects = service("web", "{port: 80, targetPort: www}");
    let case = format!("workloads: {{web: {{}}}}\nrequests: [{{from: a/b, to: web}}]{objects}");
    predict(&case).exits(2).logs("container port named `www`");
}

fn rule(mode: &str) -> String {
    let spec = format!("host: orders, trafficPolicy: {{tls: {{mode: {mode}}}}}");
    istio("DestinationRule", "name: r", &spec)
}

fn peers(mode: &str) -> String {
    istio("PeerAuthentication", "name: p", &format!("mtls: {{mode: {mode}}}"))
}

#[rstest]
#[case::typo("shop/web", "path: '/a, /b'", String::new(), "bad-request", "could not parse")]
#[case::raw_bytes("shop/web", "protocol: tcp", String::new(), "bad-request", "could not parse")]
#[case::empty_scheme(
    "unmeshed",
    "headers: {x-forwarded-proto: ''}",
    String::new(),
    "no-route",
    "is empty"
)]
#[case::tls_to_an_http_port(
    "unmeshed",
    "protocol: tls",
    String::new(),
    "refused",
    "disagree about TLS"
)]
#[case::mtls_to_plaintext("shop/web", "", rule("ISTIO_MUTUAL") + &peers("DISABLE"), "refused", "disagree about TLS")]
#[case::plaintext_by_rule("shop/web", "", rule("DISABLE") + &peers("STRICT"), "refused", "DestinationRule shop/r")]
#[case::rejected_server("shop/web", "", rule("SIMPLE") + &peers("STRICT"), "refused", "caller's own sidecar")]
#[case::registry_only(
    "lab/web",
    "",
    istio(
        "Sidecar",
        "name: s, namespace: lab",
        "outboundTrafficPolicy: {mode: REGISTRY_ONLY}, egress: [{hosts: ['./*']}]",
    ),
    "refused",
    "caller's own sidecar"
)]
#[case::another_service("shop/web", "host: stock", String::new(), "no-route", "sent it to stock")]
#[case::denied_by_another_service(
    "shop/web",
    "host: stock",
    policy("p", "selector: {matchLabels: {app: stock}}"),
    "deny",
    "sent it to stock"
)]
fn a_request_can_fail_without_being_blocked(
    #[case] from: &str,
    #[case] keys: &str,
    #[case] objects: String,
    #[case] verdict: &str,
    #[case] words: &str,
    #[values("", "--predict-only")] flags: &str,
) {
    let entry = |expect| format!("{{from: {from}, to: orders, expect: {expect}, {keys}}}");
    let case = format!(
        "namespace: shop\nworkloads: {{orders: {{}}, stock: {{}}}}\nrequests: [{}, {}]{objects}",
        entry(verdict),
        entry("blocked")
    );
    let ran = Sandbox::new().run_with_input(&format!("run - --format json {flags}"), &case);
    let report = &ran.exits(1).json()["runs"][0]["cases"][0];
    assert_eq!(column(report, "/ok"), ["true", "false"]);
    assert!(column(report, "/notBlocked")[1].contains(words), "{report}");
}

#[rstest]
#[case::prefix_and_suffix("namespaces: ['a*']", "source.namespace, values: ['*z']", 1)]
#[case::two_prefixes("namespaces: ['a*']", "source.namespace, values: ['ab*']", 1)]
#[case::contradiction("namespaces: ['a*']", "source.namespace, values: ['b*']", 0)]
#[case::the_made_up_name_is_excluded(
    "namespaces: [a]",
    "source.principal, notValues: ['*/stranger']",
    1
)]
fn anyone_has_a_caller_for_what_two_conditions_pick_out_together(
    #[case] source: &str,
    #[case] condition: &str,
    #[case] code: i32,
) {
    let case = format!(
        "workloads: {{orders: {{}}}}\nrequests: [{{from: anyone, to: orders, expect: blocked}}]\n---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {{name: p}}
spec: {{rules: [{{from: [{{source: {{{source}}}}}], when: [{{key: {condition}}}]}}]}}"
    );
    Sandbox::with("a.case.yaml", case).run("run .").exits(code);
}
