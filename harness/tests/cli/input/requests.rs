//! The entries of `requests`: what they expand to, and what they may not hold.

use rstest::rstest;

use super::{assert_refused, column, policy, predict, report};
use crate::support::Sandbox;

const WORKLOADS: &str = "namespace: shop
workloads:
  web: {}
  canary: {serviceAccount: web}
  web.test: {}
  db.data: {ports: {5432: tcp, 443: https, 50051: grpc}}
  edge: {kind: gateway, ports: {443: https}}
  api.example.test: {kind: external, ports: {443: tls}}
requests:
- ";

#[rstest]
#[case::home_first("from: web, to: web", "web -> web:8080")]
#[case::qualified("from: web.test, to: web.shop", "web.test -> web:8080")]
#[case::unique_elsewhere("from: db, to: 'db:5432'", "db -> db:5432")]
#[case::principal("from: td/ns/a/sa/b, to: web", "td/ns/a/sa/b -> web:8080")]
#[case::lists_multiply(
    "from: a/b, to: web, method: [GET, PUT], headers: {x: [1, {repeat: [1, 2]}]}",
    "a/b -> web:8080 headers.x=1; a/b -> web:8080 headers.x=1 headers.x=2; \
     a/b -> web:8080 method=PUT headers.x=1; a/b -> web:8080 method=PUT headers.x=1 headers.x=2"
)]
#[case::repeat("from: [a/b, a/b], to: web", "a/b -> web:8080; a/b -> web:8080 #2")]
#[case::unlisted_port("from: a/b, to: 'web:9', direct: true", "a/b -> web:9 direct")]
#[case::everywhere(
    "from: a/b, to: everywhere",
    "a/b -> web:8080; a/b -> canary:8080; a/b -> web.test:8080; a/b -> db:443; a/b -> db:5432; \
     a/b -> db:50051; a/b -> edge:443"
)]
fn expands(#[case] entry: &str, #[case] ids: &str) {
    let report = report(predict(&format!("{WORKLOADS}{{{entry}}}")));
    assert_eq!(column(&report, "/id").join("; "), ids);
}

#[test]
fn anyone_is_each_workload_each_named_caller_and_three_outsiders() {
    let case = format!("{WORKLOADS}{{from: anyone, to: 'db:5432'}}\n- {{from: a/b, to: web}}");
    assert_eq!(
        column(&report(predict(&case)), "/request/from").join(" "),
        "web canary web.test db edge a/b data/default stranger/stranger unmeshed a/b"
    );
}

/// An exception that matches no probe is an error, so it shows what was filled in.
#[rstest]
#[case::tcp("to: 'db:5432'", "protocol: tcp")]
#[case::http_key("to: 'db:5432', path: /", "protocol: http1")]
#[case::tls("to: 'db:443'", "protocol: tls, sni: db.data.svc.cluster.local")]
#[case::grpc("to: 'db:50051', path: /a", "protocol: grpc, method: POST")]
#[case::unlisted_port("to: 'db:9', direct: true", "protocol: http1")]
#[case::external("to: api.example.test", "host: api.example.test")]
#[case::the_rest(
    "to: web",
    "via: none, direct: false, token: none, cert: valid, authorizer: allow"
)]
fn fills_in(#[case] keys: &str, #[case] defaults: &str) {
    let entry = format!("{{from: a/b, {keys}, except: [{{{defaults}, expect: allow}}]}}");
    let report = report(predict(&format!("{WORKLOADS}{entry}")));
    assert_eq!(column(&report, "/expected/verdict"), ["allow"]);
}

/// The probes are web, canary and shop/web, each with GET and then PUT. An exception for one of the
/// account's two workloads makes shop/web two callers.
#[rstest]
#[case::default_filled_in("{method: GET, path: /, expect: deny}", "deny . deny . deny .")]
#[case::by_identity(
    "{from: cluster.local/ns/shop/sa/web, method: PUT, expect: deny}",
    ". deny . deny . deny"
)]
#[case::workload_alone("{from: canary, method: PUT, expect: deny}", ". . . deny . . . deny")]
#[case::any_port("{to: web.shop, method: PUT, expect: deny}", ". deny . deny . deny")]
#[case::last_wins(
    "{expect: deny}, {method: PUT, expect: refused}",
    "deny refused deny refused deny refused"
)]
#[case::other_envoy("{envoy: '<1.0', expect: deny}", ". . . . . .")]
#[case::any_envoy("{envoy: ['<1.0', '>1.0'], method: GET, expect: deny}", "deny . deny . deny .")]
fn excepts(#[case] entries: &str, #[case] expected: &str) {
    let keys = "from: [web, canary, shop/web], to: web, method: [GET, PUT], expect: allow";
    let ran = predict(&format!("{WORKLOADS}{{{keys}, except: [{entries}]}}"));
    let verdicts = column(&ran.json()["runs"][0]["cases"][0], "/expected/verdict");
    assert_eq!(verdicts.join(" ").replace("allow", "."), expected);
}

#[rstest]
#[case::no_from("»{to: web}", "missing key `from`")]
#[case::unknown_key("{from: a/b, to: web, »methods: GET}", "did you mean `method`?")]
#[case::empty_list("{from: a/b, to: web, »path: []}", "is an empty list")]
#[case::unknown_caller("{from: »anyoen, to: web}", "did you mean `anyone`?")]
#[case::scheme("{from: »'spiffe://td/ns/a/sa/b', to: web}", "leave the scheme out")]
#[case::external_caller("{from: »api.example.test, to: web}", "it is an external host")]
#[case::misplaced_keyword("{from: a/b, to: »anyone}", "cannot stand here")]
#[case::which_port("{from: a/b, to: »db}", "has more than one port")]
#[case::unknown_port("{from: a/b, to: »'web:80'}", "has no Service port 80")]
#[case::via_sidecar("{from: a/b, to: web, via: »canary}", "is not a gateway")]
#[case::via_and_direct("{from: a/b, to: web, via: »edge, direct: true}", "cannot go with `direct`")]
#[case::connect("{from: a/b, to: web, method: »CONNECT}", "CONNECT is not supported")]
#[case::two_methods_as_one("{from: a/b, to: web, method: »GET PUT}", "a method is one word")]
#[case::relative_path("{from: a/b, to: web, path: »admin}", "must start with `/`")]
#[case::line_break("{from: a/b, to: web, path: »\"/\\r\\nx: y\"}", "cannot contain a line break")]
#[case::host_header("{from: a/b, to: web, headers: {»Host: a}}", "with `host`")]
#[case::framing_header(
    "{from: a/b, to: web, headers: {»content-length: 1}}",
    "belongs to the connection"
)]
#[case::header_twice("{from: a/b, to: web, headers: {a: 1, »A: 2}}", "`{repeat: [a, b]}`")]
#[case::unsent_key(
    "»{from: a/b, to: web, protocol: tcp, path: /a}",
    "is not sent with `protocol: tcp`"
)]
#[case::unknown_token("{from: a/b, to: web, token: »alice}", "define it under `tokens`")]
#[case::block_as_address("{from: a/b, to: web, ip: »10.0.0.0/8}", "not an IP address")]
#[case::wildcard_sni("{from: a/b, to: 'db:443', sni: »'*.example.test'}", "not a server name")]
#[case::address_as_sni("{from: a/b, to: 'db:443', sni: »192.0.2.1}", "not a server name")]
#[case::sni_with_a_last_dot("{from: a/b, to: 'db:443', sni: »a.test.}", "not a server name")]
#[case::host_that_is_no_sni("»{from: a/b, to: edge, host: 'a..test'}", "cannot be the server name")]
#[case::verdict("{from: a/b, to: web, expect: »denied}", "unknown value `denied`")]
#[case::empty_expectation("{from: a/b, to: web, »expect: {}}", "asks nothing")]
#[case::unknown_policy("{from: a/b, to: web, »expect: {policy: a}}", "unknown policy `shop/a`")]
#[case::idle_exception(
    "{from: a/b, to: web, except: [»{path: /a, expect: deny}]}",
    "matches no request"
)]
#[case::idle_on_any_envoy(
    "{from: a/b, to: web, except: [»{path: /a, envoy: '<1', expect: deny}]}",
    "matches no request"
)]
#[case::version(
    "{from: a/b, to: web, except: [{envoy: »new, expect: deny}]}",
    "not a version requirement"
)]
fn refuses(#[case] entry: &str, #[case] words: &str) {
    assert_refused(&format!("{WORKLOADS}{entry}"), words);
}

#[test]
fn refuses_an_ipv6_caller_of_a_stated_ipv4_address() {
    let case = "workloads: {web: {ip: 192.0.2.1}}\nrequests: [»{from: a/b, to: web, ip: '::1'}]";
    assert_refused(case, "same family");
}

#[test]
fn the_server_name_is_what_a_client_makes_of_the_host() {
    let entry =
        "{from: unmeshed, to: edge, host: [a.test, 'a.test:443', a.test., 192.0.2.1, '[::1]:443']}
- {from: unmeshed, to: web, host: a..test}";
    let rules = "rules: [{when: [{key: connection.sni, values: [a.test]}]}, \
                 {when: [{key: connection.sni, notValues: ['*']}]}]";
    let case = format!("{WORKLOADS}{entry}{}", policy("sni", rules));
    let report = report(Sandbox::new().run_with_input("run - --format json", &case));
    assert_eq!(column(&report, "/observed/rule"), ["0", "0", "0", "1", "1", "1"]);
}
