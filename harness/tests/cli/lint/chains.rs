//! Findings on what a port lets a rule see.

use rstest::rstest;

use super::table::Want::{self, *};
use super::table::*;

const SNIFFED: &str = "workloads: {web: {ports: {8080: auto}}}";
const PROVIDERS: &str = "workloads: {orders: {ports: {8080: http, 9432: tcp}}}
mesh: {extensionProviders: [
  {name: grpc, envoyExtAuthzGrpc: {service: authz.shop.svc.cluster.local, port: 9000}},
  {name: http, envoyExtAuthzHttp: {service: authz.shop.svc.cluster.local, port: 8000}},
  {name: broken, envoyExtAuthzHttp: {service: authz.shop.svc.cluster.local, port: 8000, pathPrefix: x}}]}";
const POST: &str = "to: [{operation: {methods: [POST]}}]";
const FROM_OPS: &str = "from: [{source: {namespaces: [ops]}}]";
const NOT_OPS: &str = "from: [{source: {notNamespaces: [ops]}}]";

fn deny(rule: &str) -> String {
    format!("action: DENY, rules: [{{{rule}}}]")
}

fn allow(rule: &str) -> String {
    format!("rules: [{{{rule}}}]")
}

fn custom(provider: &str) -> String {
    format!("action: CUSTOM, provider: {{name: {provider}}}, rules: [{{{POST}}}]")
}

fn to(operations: &[&str]) -> String {
    let entries: Vec<_> =
        operations.iter().map(|fields| format!("{{operation: {{{fields}}}}}")).collect();
    format!("to: [{}]", entries.join(", "))
}

#[rstest]
#[case::method(ORDERS, deny(POST), Shows("to:orders:9432", BY_P))]
#[case::when_only(
    ORDERS,
    deny("when: [{key: 'request.headers[x-a]', values: [b]}]"),
    Shows("to:orders:9432", BY_P)
)]
#[case::mixed(ORDERS, deny(&to(&["ports: ['8080'], methods: [PUT]", "paths: [/a]"])), Shows("to:orders:9432", BY_P))]
#[case::with_a_caller(ORDERS, deny(&format!("{FROM_OPS}, {POST}")), Shows("from:ops/stranger", BY_P))]
#[case::token(
    ORDERS,
    deny("from: [{source: {notRequestPrincipals: ['*']}}]"),
    Shows("to:orders:9432", BY_P)
)]
#[case::names_the_tcp_port(ORDERS, deny(&to(&["ports: ['9432'], methods: [PUT]"])), Shows("to:orders:9432", BY_P))]
#[case::sniffed(SNIFFED, deny(POST), Shows("protocol:tcp", BY_P))]
#[case::dry_run(ORDERS, format!("AuthorizationPolicy p?: {}", deny(POST)), Shows("to:orders:9432", "{dryRun: deny}"))]
#[case::grpc_provider(
    PROVIDERS,
    custom("grpc"),
    Shows("to:orders:9432", "{verdict: deny, authorizerCalled: true}")
)]
#[case::no_workloads(NOBODY, deny(POST), Says("warning"))]
#[case::selects_nothing(ORDERS, deny(POST) + ", selector: {matchLabels: {app: a}}", Says("note"))]
#[case::no_tcp_port(WEB, deny(POST), Says("note"))]
#[case::tcp_port_left_out(ORDERS, deny(&to(&["notPorts: ['9432'], methods: [PUT]"])), Says("note"))]
#[case::http_port(ORDERS, deny(&to(&["ports: ['8080'], methods: [PUT]"])), Quiet)]
#[case::http_port_in_when(ORDERS, deny(&format!("{POST}, when: [{{key: destination.port, values: ['8080']}}]")), Quiet)]
#[case::named_sniffed_port(SNIFFED, deny(&to(&["ports: ['8080'], methods: [PUT]"])), Quiet)]
#[case::named_unknown_port(NOBODY, deny(&to(&["ports: ['8080'], methods: [PUT]"])), Quiet)]
#[case::tcp_on_purpose(ORDERS, deny(&to(&["ports: ['8080'], methods: [PUT]", "ports: ['9432']"])), Quiet)]
#[case::no_http_field(ORDERS, deny(FROM_OPS), Quiet)]
#[case::http_provider(PROVIDERS, custom("http"), Quiet)]
#[case::unknown_provider_may_be_http(ORDERS, custom("sso"), Quiet)]
#[case::audit(ORDERS, deny(POST).replace("DENY", "AUDIT"), Quiet)]
fn deny_cuts_tcp(#[case] head: &str, #[case] objects: String, #[case] want: Want) {
    check("deny-cuts-tcp", head, &objects, want);
}

#[rstest]
#[case::same_entry(ORDERS, allow(&to(&["ports: ['9432'], methods: [GET]"])), Shows("to:orders:9432", BY_DEFAULT))]
#[case::sibling_entry(ORDERS, allow(&to(&["ports: ['8080'], paths: [/a]", "ports: ['9432']"])), Shows("to:orders:9432", BY_DEFAULT))]
#[case::unnamed_database("workloads: {db: {ports: {5432: auto}}}", allow(&to(&["ports: ['5432']", "paths: [/a]"])), Shows("protocol:tcp", BY_DEFAULT))]
#[case::database_alone(NOBODY, allow(&to(&["ports: ['3306'], methods: [GET]"])), Says("port 3306"))]
#[case::two_rules(ORDERS, allow(&format!("{POST}}}, {{{}", to(&["ports: ['9432']"]))), Quiet)]
#[case::names_no_port(ORDERS, allow(POST), Quiet)]
#[case::http_port(ORDERS, allow(&to(&["ports: ['8080'], methods: [GET]"])), Quiet)]
#[case::sniffed(SNIFFED, allow(&to(&["ports: ['8080'], methods: [GET]"])), Quiet)]
fn allow_drops_tcp(#[case] head: &str, #[case] objects: String, #[case] want: Want) {
    check("allow-drops-tcp", head, &objects, want);
}

const PASSTHROUGH: &str = "workloads: {gate: {kind: gateway, ports: {443: tls}}}";
const TWO_SERVERS: &str = "workloads: {gate: {kind: gateway, ports: {80: http, 443: tls}}}";
const MUTUAL: &str =
    "workloads: {gate: {kind: gateway, ports: {443: {protocol: https, tls: MUTUAL}}}}";
const DISABLED: &str = "\nPeerAuthentication m: mtls: {mode: DISABLE}";
const STRICT: &str = "\nPeerAuthentication m: mtls: {mode: STRICT}";

fn strict_but_9432(mode: &str) -> String {
    format!(
        "{STRICT}, selector: {{matchLabels: {{app: orders}}}}, portLevelMtls: {{9432: {{mode: {mode}}}}}"
    )
}

#[rstest]
#[case::identity_on_passthrough(
    PASSTHROUGH,
    allow(FROM_OPS),
    Shows("from:ops/stranger", BY_DEFAULT)
)]
#[case::allowed_method_on_passthrough(PASSTHROUGH, allow(POST), Shows("to:gate:443", BY_DEFAULT))]
#[case::denied_method_on_passthrough(PASSTHROUGH, deny(POST), Shows("to:gate:443", BY_P))]
#[case::mtls_off(WEB, deny(FROM_OPS) + DISABLED, Shows("from:ops/stranger", SLIPS))]
#[case::negated(WEB, deny(NOT_OPS) + DISABLED, Shows("from:ops/stranger", BY_P))]
#[case::named_port(
    ORDERS,
    allow(&format!("{FROM_OPS}, {}", to(&["ports: ['8080', '9432']"]))) + &strict_but_9432("DISABLE"),
    Shows("to:orders:9432", BY_DEFAULT)
)]
#[case::no_workloads(NOBODY, allow(FROM_OPS) + DISABLED, Says("mTLS disabled"))]
#[case::another_port_is_off(ORDERS, allow(FROM_OPS) + &strict_but_9432("DISABLE"), Quiet)]
#[case::another_server_reads_http(TWO_SERVERS, allow(POST), Quiet)]
#[case::server_name(PASSTHROUGH, allow("when: [{key: connection.sni, values: [a.test]}]"), Quiet)]
#[case::client_certificates(MUTUAL, allow(&format!("{FROM_OPS}, {POST}")), Quiet)]
#[case::permissive(WEB, allow(FROM_OPS), Quiet)]
fn invisible_field(#[case] head: &str, #[case] objects: String, #[case] want: Want) {
    check("invisible-field", head, &objects, want);
}

fn beside(first: String, second: String) -> String {
    format!("{first}\nAuthorizationPolicy q: {second}")
}

#[rstest]
#[case::denied_identity(WEB, deny(FROM_OPS), Shows("from:unmeshed", SLIPS))]
#[case::allowed_negation(WEB, allow(NOT_OPS), Shows("from:unmeshed", LET_IN))]
#[case::one_permissive_port(ORDERS, deny(FROM_OPS) + &strict_but_9432("PERMISSIVE"), Shows("to:orders:9432", SLIPS))]
#[case::through_an_open_allow(
    WEB,
    beside(deny(FROM_OPS), allow(POST)),
    Shows("method:POST", "{verdict: allow, policy: shop/q}")
)]
#[case::no_workloads(NOBODY, deny(FROM_OPS), Says("plaintext"))]
#[case::strict(WEB, deny(FROM_OPS) + STRICT, Quiet)]
#[case::strict_without_workloads(NOBODY, deny(FROM_OPS) + STRICT, Quiet)]
#[case::denied_negation(WEB, deny(NOT_OPS), Quiet)]
#[case::negation_beside_a_principal(
    WEB,
    allow("from: [{source: {principals: ['*'], notNamespaces: [ops]}}]"),
    Quiet
)]
#[case::an_allow_needs_identity(
    WEB,
    beside(deny(FROM_OPS), allow("from: [{source: {principals: ['*']}}]")),
    Quiet
)]
#[case::a_deny_stops_plaintext(
    WEB,
    beside(deny(FROM_OPS), deny("from: [{source: {notPrincipals: ['*']}}]")),
    Quiet
)]
#[case::only_another_path_is_open(
    WEB,
    beside(deny(&format!("{FROM_OPS}, {}", to(&["paths: [/admin]"]))), allow(&to(&["paths: [/healthz]"]))),
    Quiet
)]
fn plaintext_bypass(#[case] head: &str, #[case] objects: String, #[case] want: Want) {
    check("plaintext-bypass", head, &objects, want);
}

const UNASKED: &str = "{verdict: deny, authorizerCalled: false}";

#[rstest]
#[case::unknown(PROVIDERS, custom("htp"), Shows("method:POST", UNASKED))]
#[case::invalid(PROVIDERS, custom("broken"), Shows("method:POST", UNASKED))]
#[case::two(PROVIDERS, beside(custom("http"), custom("grpc")), Shows("method:POST", UNASKED))]
#[case::known(PROVIDERS, custom("http"), Quiet)]
#[case::one_twice(PROVIDERS, beside(custom("http"), custom("http")), Quiet)]
#[case::no_mesh_config(ORDERS, custom("htp"), Quiet)]
fn bad_provider(#[case] head: &str, #[case] objects: String, #[case] want: Want) {
    check("bad-provider", head, &objects, want);
}

fn beside_ops(rule: &str) -> String {
    beside(allow(rule), allow(FROM_OPS))
}

#[rstest]
#[case::empty(beside_ops(""), Shows("from:unmeshed", LET_IN))]
#[case::method(beside_ops(POST), Shows("method:POST", LET_IN))]
#[case::any_authorization_header(
    beside_ops("when: [{key: 'request.headers[authorization]', values: ['*']}]"),
    Shows("from:unmeshed", LET_IN)
)]
#[case::api_key(beside_ops("when: [{key: 'request.headers[x-api-key]', values: [abc]}]"), Quiet)]
#[case::path(beside_ops(&to(&["paths: [/healthz]"])), Quiet)]
#[case::whole_mesh(beside_ops("from: [{source: {principals: ['*']}}]"), Quiet)]
#[case::strict(beside_ops("") + STRICT, Quiet)]
#[case::alone(allow(""), Quiet)]
#[case::a_port_of_its_own(beside(allow(&to(&["ports: ['8080']"])), allow(&format!("{FROM_OPS}, {}", to(&["ports: ['9432']"])))), Quiet)]
#[case::a_deny_stops_plaintext(beside_ops("") + "\nAuthorizationPolicy r: " + &deny("from: [{source: {notPrincipals: ['*']}}]"), Quiet)]
fn open_to_plaintext(#[case] objects: String, #[case] want: Want) {
    check("open-to-plaintext", ORDERS, &objects, want);
}

#[rstest]
#[case::by_default(allow(""), Says("note the server on db:3306"))]
#[case::on_purpose("PeerAuthentication m: selector: {matchLabels: {app: db}}, mtls: {mode: PERMISSIVE}".into(), Says("warning the server"))]
#[case::strict(allow("") + STRICT, Quiet)]
#[case::disabled(allow("") + DISABLED, Quiet)]
#[case::no_such_caller_is_allowed(allow(FROM_OPS), Quiet)]
fn server_speaks_first(#[case] objects: String, #[case] want: Want) {
    check(
        "server-speaks-first",
        "workloads: {db: {ports: {3306: tcp, 5432: tcp}}}",
        &objects,
        want,
    );
}
