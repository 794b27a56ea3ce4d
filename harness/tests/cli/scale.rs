//! What only a large case has: shared listeners, batches, indexed lists and reused connections.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::cases::assert_same_observations;

fn policy(name: &str, spec: Value) -> String {
    let (version, metadata) = ("security.istio.io/v1", json!({"name": name}));
    let policy = json!({"apiVersion": version, "kind": "AuthorizationPolicy", "metadata": metadata, "spec": spec});
    format!("---\n{policy}\n")
}

/// The caller `cN` may call the port 9000, and the path `/N` of any other.
fn many_rules() -> String {
    let rules = (0..20).flat_map(|n| {
        let from = json!([{"source": {"principals": [format!("cluster.local/ns/shop/sa/c{n}")]}}]);
        [json!({"paths": [format!("/{n}")]}), json!({"ports": ["9000"]})]
            .map(|operation| json!({"from": from, "to": [{"operation": operation}]}))
    });
    policy("all", json!({"rules": Value::from_iter(rules)}))
}

#[test]
fn sidecars_with_equal_configs_keep_their_own_counters() {
    let case = "\
workloads:
  a: {ports: {8080: http, 9000: tcp}}
  b: {ports: {8080: http, 9000: tcp}}
  c: {ports: {8080: http, 9000: tcp}, status: 204}
  d: {ports: {8080: http, 9000: tcp}, impostor: shop/other}
requests:
- {from: shop/c1, to: 'a:8080', path: [/1, /2, /3], expect: deny, except: [{path: /1, expect: allow}]}
- {from: [shop/c1, shop/c2], to: 'b:8080', path: /1, expect: deny, except: [{from: shop/c1, expect: allow}]}
- {from: shop/c1, to: 'c:8080', path: /1, expect: {verdict: allow, status: 204}}
- {from: shop/c1, to: 'd:8080', path: /1, expect: refused}
- {from: shop/c1, to: ['a:9000', 'b:9000', 'c:9000'], expect: allow}
- {from: [shop/x, unmeshed], to: 'b:9000', expect: deny}
- {from: unmeshed, to: 'd:9000', expect: deny}
stats:
  a: {'http.inbound_0.0.0.0_8080;.rbac.denied': 2, tcp.rbac.denied: 0}
  b: {'http.inbound_0.0.0.0_8080;.rbac.denied': 1, tcp.rbac.denied: 2}
";
    let sandbox = Sandbox::with("cases/a.case.yaml", case.to_owned() + &many_rules());
    let [shared, apart] = ["", "--every-hop"]
        .map(|flag| sandbox.run(&format!("run --format json {flag}")).exits(0).json());
    assert_same_observations(&shared["runs"][0], &apart["runs"][0], &[]);
}

#[test]
fn a_rule_that_reads_the_servers_name_sees_each_servers_own() {
    let by_a = json!([{"key": "request.headers[x-forwarded-client-cert]", "values": ["By=spiffe://cluster.local/ns/default/sa/a;*"]}]);
    let case = "\
workloads: {a: {}, b: {}}
requests: [{from: shop/c1, to: [a, b], path: /1, expect: allow, except: [{to: a, expect: deny}]}]
";
    let denial = policy("by-a", json!({"action": "DENY", "rules": [{"when": by_a}]}));
    Sandbox::with("cases/a.case.yaml", case.to_owned() + &many_rules() + &denial)
        .run("run")
        .exits(0);
}

#[test]
fn probes_in_several_batches_keep_their_order() {
    let unmeshed: String = (0..1100).map(|n| format!("m{n}: {{kind: unmeshed}}, ")).collect();
    let case = format!(
        "\
workloads: {{a: {{}}, {unmeshed} z: {{}}}}
requests:
- {{from: unmeshed, to: z, expect: deny}}
- {{from: unmeshed, to: everywhere, expect: allow, except: [{{to: [a, z], expect: deny}}]}}
"
    );
    Sandbox::with("cases/a.case.yaml", case + &many_rules())
        .run("run")
        .exits(0)
        .prints("1103 probes");
}

#[test]
fn a_long_list_matches_as_a_short_one_does() {
    let others = (0..20).map(|n| format!("/other/{n}"));
    let paths = others.chain(["/é*", "/a", "/b/*", "*.js", "/c/{*}/d"].map(String::from));
    let rules = json!([{"to": [{"operation": {"paths": Value::from_iter(paths)}}]}]);
    let case = "\
workloads: {web: {}}
requests:
- {from: a/b, to: web, path: [/a, '/a?q', /b/, /b/c, /x.js, /c/x/d, /other/19], expect: allow}
- {from: a/b, to: web, path: [/, /ab, /b, /x.json, /c/x/y/d, /other/20], expect: deny}
";
    let case = case.to_owned() + &policy("paths", json!({"rules": rules}));
    Sandbox::with("cases/a.case.yaml", case).run("run").exits(0);
}

/// The counters of a TCP chain would be too low if a connection through it were reused.
#[rstest]
fn requests_through_a_gateway_are_each_seen(
    #[values("http", "auto", "tcp")] port: &str,
    #[values("unmeshed", "shop/web")] from: &str,
) {
    let case = format!(
        "\
workloads: {{edge: {{kind: gateway}}, web: {{ports: {{8080: {port}}}}}}}
requests:
- from: {from}
  via: edge
  to: web
  protocol: [http1, http2]
  method: [GET, POST]
  path: [/a, /at-edge, /b, /at-web, '/%00', /c, /at-web, /d]
"
    );
    let denial = |app: &str, ports: &[&str]| {
        let rules =
            json!([{"to": [{"operation": {"paths": [format!("/at-{app}")], "notPorts": ports}}]}]);
        let selector = json!({"matchLabels": {"app": app}});
        policy(app, json!({"selector": selector, "action": "DENY", "rules": rules}))
    };
    let case = case
        + &denial("edge", &["1"])
        + &denial("web", &[if port == "tcp" { "8080" } else { "1" }]);
    Sandbox::with("cases/a.case.yaml", case).run("run").exits(0).prints("32 probes");
}

fn numbered(count: usize, prefix: &str) -> Value {
    (0..count).map(|n| format!("{prefix}{n}")).collect()
}

#[rstest]
#[case::many_rules(51, json!(vec![json!({}); 500]))]
#[case::a_condition_for_many_sources(1, json!([{
    "from": vec![json!({"source": {"namespaces": ["a"]}}); 500],
    "when": [{"key": "request.headers[x-a]", "values": numbered(1000, "v")}],
}]))]
#[case::request_principals(1, json!([{"from": [{"source": {"requestPrincipals": numbered(61_000, "id/")}}]}]))]
fn policies_too_large_for_one_proxy_are_refused(#[case] count: usize, #[case] rules: Value) {
    let policies = (0..count).map(|n| policy(&format!("p{n}"), json!({"rules": rules})));
    let case = "workloads: {web: {}}\nrequests: [{from: a/b, to: web}]\n".to_owned();
    let sandbox = Sandbox::with("cases/a.case.yaml", case + &policies.collect::<String>());
    sandbox.run("run").exits(2).prints("the policies of `web` come to about");
}

/// A gateway with the host `wN.test` for each of 60 workloads, and two rules for each host.
fn ingress(first_path: &str) -> String {
    let workloads: String = (0..60).map(|n| format!("w{n}: {{}}, ")).collect();
    let mut text = format!(
        "workloads: {{{workloads} edge: {{kind: gateway}}}}\nrequests: [{{from: unmeshed, via: edge, host: w0.test}}]\n"
    );
    let mut add = |kind: &str, name: &str, spec: Value| {
        let object = json!({"apiVersion": "networking.istio.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        text += &format!("---\n{object}\n");
    };
    let server =
        json!({"port": {"number": 80, "name": "http", "protocol": "HTTP"}, "hosts": ["*"]});
    add("Gateway", "edge", json!({"selector": {"app": "edge"}, "servers": [server]}));
    for name in (0..60).map(|n| format!("w{n}")) {
        let http = json!([{"route": [{"destination": {"host": name}}]}]);
        add(
            "VirtualService",
            &name,
            json!({"hosts": [format!("{name}.test")], "gateways": ["edge"], "http": http}),
        );
    }
    let rule = |host: String, path: &str| json!({"to": [{"operation": {"hosts": [host], "paths": [path]}}]});
    let rules = (0..60).flat_map(|n| {
        let path = if n == 0 { first_path } else { "/b" };
        [rule(format!("w{n}.test"), "/a"), rule(format!("W{n}.test:*"), path)]
    });
    text + &policy(
        "edge",
        json!({"selector": {"matchLabels": {"app": "edge"}}, "rules": Value::from_iter(rules)}),
    )
}

#[test]
fn an_edit_among_a_gateways_many_hosts_is_found_at_its_own_backend() {
    let sandbox = Sandbox::with("old.case.yaml", ingress("/b"));
    sandbox.write("new.case.yaml", ingress("/c"));
    let ran = sandbox.run("diff old.case.yaml new.case.yaml").exits(1);
    let ran = ran.prints("w0:8080").prints("path=/b").prints("path=/c");
    assert!(!ran.stdout.contains("w1"), "{}", ran.stdout);
}
