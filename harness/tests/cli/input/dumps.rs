//! `filters` from a config dump, run on Envoy.

use rstest::rstest;
use serde_json::{Value, json};

use super::{column, object, policy, report};
use crate::support::cases::list;
use crate::support::{Ran, Sandbox};

const ROUTER: &str = "type.googleapis.com/envoy.extensions.filters.http.router.v3.Router";
const TYPES: &str = "type.googleapis.com/envoy.extensions.filters";

fn rbac(family: &str, action: &str, name: &str, permission: Value) -> Value {
    let entry = json!({"permissions": [permission], "principals": [{"any": true}]});
    let policies = json!({format!("ns[default]-policy[{name}]-rule[0]"): entry});
    let mut config = json!({
        "@type": format!("{TYPES}.{family}.rbac.v3.RBAC"),
        "rules": {"action": action, "policies": policies},
    });
    if family == "network" {
        config["stat_prefix"] = "tcp.".into();
    }
    json!({"name": "a.name.that.says.nothing", "typed_config": config})
}

fn http_chain(port: Option<u16>, denied_path: &str) -> Value {
    let path = json!({"url_path": {"path": {"exact": denied_path}}});
    let route = json!({"match": {"prefix": "/"}, "route": {"cluster": cluster(port)}});
    let manager = json!({
        "@type": format!("{TYPES}.network.http_connection_manager.v3.HttpConnectionManager"),
        "stat_prefix": format!("inbound_0.0.0.0_{}", port.unwrap_or(9000)),
        "route_config": {"virtual_hosts": [{"name": "all", "domains": ["*"], "routes": [route]}]},
        "access_log": [{"name": "file", "typed_config": {"path": "/nowhere/access.log"}}],
        "http_filters": [
            {"name": "istio.metadata_exchange", "typed_config": {"@type": "type.googleapis.com/io.istio.Config"}},
            rbac("http", "DENY", "paths", path),
            {"name": "envoy.filters.http.lua", "typed_config": {"@type": format!("{TYPES}.http.lua.v3.Lua")}},
            {"name": "envoy.filters.http.router", "typed_config": {"@type": ROUTER}},
        ],
    });
    chain(port, json!([{"name": "manager", "typed_config": manager}]))
}

fn cluster(port: Option<u16>) -> String {
    port.map_or("InboundPassthroughCluster".into(), |port| format!("inbound|{port}||"))
}

fn tcp_proxy(port: u16) -> Value {
    let message = format!("{TYPES}.network.tcp_proxy.v3.TcpProxy");
    json!({"name": "proxy", "typed_config": {"@type": message, "stat_prefix": "a", "cluster": cluster(Some(port))}})
}

fn chain(port: Option<u16>, filters: Value) -> Value {
    json!({"filter_chain_match": {"destination_port": port}, "filters": filters})
}

/// A sidecar's listeners. Each port denies a path of its own, so a chain taken for another shows.
fn listeners() -> Vec<Value> {
    let denial = rbac("network", "DENY", "tcp", json!({"any": true}));
    let inbound = [
        chain(Some(15006), json!([tcp_proxy(15006)])),
        http_chain(None, "/other"),
        http_chain(Some(8080), "/a"),
        http_chain(Some(8081), "/b"),
        chain(Some(5432), json!([denial, tcp_proxy(5432)])),
    ];
    vec![
        json!({"name": "0.0.0.0_8080", "filter_chains": [http_chain(None, "/outbound")]}),
        json!({"name": "virtualOutbound", "filter_chains": [chain(None, json!([tcp_proxy(1)]))]}),
        json!({"name": "virtualInbound", "filter_chains": inbound}),
    ]
}

fn istioctl(listeners: Vec<Value>) -> Value {
    listeners.into()
}

fn admin(listeners: Vec<Value>) -> Value {
    let active = |listener| json!({"active_state": {"listener": listener}});
    let dynamic: Vec<_> = listeners.into_iter().map(active).collect();
    json!({"configs": [{"bootstrap": {}}, {"dynamic_listeners": dynamic}, {"static_clusters": []}]})
}

fn camel_case(value: Value) -> Value {
    let key = |key: String| {
        let mut words = key.split('_');
        let first = words.next().unwrap().to_owned();
        words.fold(first, |key, word| key + &word[..1].to_uppercase() + &word[1..])
    };
    match value {
        Value::Object(fields) => {
            fields.into_iter().map(|(name, value)| (key(name), camel_case(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(camel_case).collect(),
        scalar => scalar,
    }
}

/// Runs the dump against the policies that it could have come from.
fn run(dump: &str) -> Ran {
    run_with(dump, "--ignore ConfigDump/default/web")
}

fn run_with(dump: &str, flags: &str) -> Ran {
    let on = |port, path| format!("{{operation: {{ports: ['{port}'], paths: [{path}]}}}}");
    let paths = [on(8080, "/a"), on(8081, "/b"), on(9000, "/other")].join(", ");
    let case = format!(
        "workloads:
  web:
    ports: {{80: {{targetPort: 8080}}, 8081: http, 9000: http, 5432: tcp}}
    filters: dump.json
requests:
- {{from: unmeshed, to: ['web:80', 'web:8081', 'web:9000'], path: [/a, /b, /other]}}
- {{from: unmeshed, to: 'web:5432'}}{}{}",
        policy("paths", &format!("action: DENY, rules: [{{to: [{paths}]}}]")),
        policy("tcp", "action: DENY, rules: [{to: [{operation: {ports: ['5432']}}]}]"),
    );
    let sandbox = Sandbox::with("a.case.yaml", case);
    sandbox.write("dump.json", dump);
    sandbox.run(&format!("run a.case.yaml --format json {flags}"))
}

#[rstest]
#[case::admin(admin(listeners()))]
#[case::admin_in_camel_case(camel_case(admin(listeners())))]
#[case::istioctl(camel_case(istioctl(listeners())))]
#[case::istioctl_in_snake_case(istioctl(listeners()))]
fn each_port_runs_its_own_chain(#[case] dump: Value) {
    let report = report(run(&format!("{dump:#}")));
    assert_eq!(
        column(&report, "/observed/verdict").join(" "),
        "deny allow allow allow deny allow allow allow deny deny"
    );
    assert_eq!(
        report["ignored"],
        json!([
            "left out by `ignore`: ConfigDump/default/web",
            "the filter `envoy.filters.http.lua` in dump.json"
        ])
    );
}

#[test]
fn a_filter_that_cannot_be_run_stops_the_requests_that_it_would_read() {
    let ran = run_with(&admin(listeners()).to_string(), "").exits(2);
    let case = &ran.json()["runs"][0]["cases"][0];
    assert!(list(&case["probes"])[..9].iter().all(|probe| probe["error"]["kind"] == "unsupported"));
    assert_eq!(case["probes"][9]["observed"]["verdict"], "deny");
}

#[test]
fn a_dump_that_differs_from_the_policies_fails() {
    let ran = run(&admin(listeners()).to_string().replace("/b", "/c")).exits(1);
    let case = &ran.json()["runs"][0]["cases"][0];
    assert_eq!(column(case, "/predicted/verdict")[4], "deny");
    assert_eq!(column(case, "/observed/verdict")[4], "allow");
}

#[rstest]
#[case::unknown_state(
    r#""principals":[{"any":true}]"#,
    r#""principals":[{"filter_state":{"key":"io.istio.local_principal","string_match":{"exact":"a"}}}]"#,
    "unsupported"
)]
#[case::outbound_only("virtualInbound", "other", "has no inbound listener")]
#[case::older_api("rbac.v3", "rbac.v2", "unsupported")]
#[case::rejected_by_envoy("url_path", "url_pth", "urlPth")]
#[case::file(
    r#""route":{"#,
    r#""direct_response":{"status":200,"body":{"filename":"a"}},"route":{"#,
    "`filename`"
)]
#[case::variable(
    r#""domains""#,
    r#""response_headers_to_add":[{"header":{"key":"a","value":"%ENVIRONMENT(HOME)%"}}],"domains""#,
    "%ENVIRONMENT"
)]
fn refuses(#[case] old: &str, #[case] new: &str, #[case] words: &str) {
    let dump = admin(listeners()).to_string().replace(old, new);
    // With the Lua filter gone, nothing else needs to be ignored.
    let ran = run_with(&dump.replace("lua.v3.Lua", "cors.v3.Cors"), "").exits(2);
    assert!(ran.stderr.contains(words) || ran.stdout.contains(words), "{ran:?}");
}

/// The dump is that of a mesh with other settings, so each verdict shows whose config ran.
#[rstest]
#[case::tls("PeerAuthentication", "mtls: {mode: STRICT}", "", "refused")]
#[case::jwt(
    "RequestAuthentication",
    "jwtRules: [{issuer: a.test}]",
    ", headers: {authorization: Bearer x}",
    "bad-token"
)]
fn a_whole_dump_runs_as_it_is(
    #[case] kind: &str,
    #[case] spec: &str,
    #[case] keys: &str,
    #[case] verdict: &str,
) {
    let case = |workload: &str| {
        format!("workloads: {{web: {{{workload}}}}}\nrequests: [{{from: unmeshed, to: web{keys}}}]")
    };
    let setting = object(&format!("security.istio.io/v1 {kind}"), "name: a", spec);
    let sandbox = Sandbox::with("real.case.yaml", case("") + &setting);
    let dump = sandbox.run("translate real.case.yaml --whole --to web").exits(0);
    sandbox.write("dump.json", dump.stdout);
    sandbox.write("a.case.yaml", case("filters: dump.json"));

    let report = sandbox.run("run a.case.yaml --format json").exits(1).json();
    let probe = &report["runs"][0]["cases"][0]["probes"][0];
    assert_eq!([&probe["predicted"]["verdict"], &probe["observed"]["verdict"]], ["allow", verdict]);
}
