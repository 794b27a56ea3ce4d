//! Istio's admission: each refusal with its place, and the nearest thing that is admitted.

use rstest::rstest;

use super::{Admission, assert_points, diagnostics, read};

fn object(kind: &str, metadata: &str, spec: &str) -> String {
    let head = format!("apiVersion: security.istio.io/v1\nkind: {kind}\n");
    format!("{head}metadata: {{name: a, {metadata}}}\nspec: {{\n  {spec}\n  }}\n")
}

fn policy(spec: &str) -> String {
    object("AuthorizationPolicy", "", spec)
}

fn rule(rule: &str) -> String {
    policy(&format!("rules: [{rule}]"))
}

fn source(fields: &str) -> String {
    rule(&format!("{{from: [{{source: {{{fields}}}}}]}}"))
}

fn operation(fields: &str) -> String {
    rule(&format!("{{to: [{{operation: {{{fields}}}}}]}}"))
}

fn when(condition: &str) -> String {
    rule(&format!("{{when: [{{{condition}}}]}}"))
}

fn custom(rule: &str) -> String {
    policy(&format!("action: CUSTOM, provider: {{name: p}}, rules: [{rule}]"))
}

fn peer(spec: &str) -> String {
    object("PeerAuthentication", "", spec)
}

fn request(spec: &str) -> String {
    object("RequestAuthentication", "", spec)
}

fn jwt(fields: &str) -> String {
    request(&format!("jwtRules: [{{issuer: i, {fields}}}]"))
}

fn dry_run(kind: &str, value: &str, spec: &str) -> String {
    object(kind, &format!("annotations: {{istio.io/dry-run: {value}}}"), spec)
}

/// `count` entries, with each `#` as the entry's number.
fn many(count: usize, entry: &str) -> String {
    (0..count).map(|index| entry.replace('#', &index.to_string())).collect::<Vec<_>>().join(", ")
}

/// `template` has `<BAD|GOOD>` wherever the rejected object and its near miss differ.
#[track_caller]
fn check(template: &str, words: &str) {
    let choose = |side: usize| {
        let pieces = template.split(['<', '>']).enumerate();
        let chosen = pieces.map(|(at, piece)| piece.split('|').nth(side * (at % 2)).unwrap());
        chosen.collect::<String>()
    };
    let bad = choose(0);
    assert_points(&read(&bad, Admission::Enforce).err().unwrap_or_default(), &bad, words);
    let near_miss = read(&choose(1), Admission::Enforce).unwrap();
    assert_eq!(near_miss.objects.len(), 1);
}

#[rstest]
#[case::empty_key("selector: {matchLabels: {»'<|k>': v}}", "key is empty")]
#[case::star_in_key("selector: {matchLabels: {k<*|>: »v}}", "no wildcard")]
#[case::star_in_value("selector: {matchLabels: {k: »v<*|>}}", "no wildcard")]
#[case::long_value(&format!("selector: {{matchLabels: {{k: »{}<v|>}}}}", "v".repeat(63)), "63 characters")]
#[case::many_labels(&format!("selector: {{»matchLabels: {{{}<, k: v|>}}}}", many(4096, "k#: v")), "at most 4096")]
#[case::number_as_value("selector: {matchLabels: {version: »<1.10|'1.10'>}}", "as a number")]
#[case::boolean_as_value("selector: {matchLabels: {canary: »<on|only>}}", "as a boolean")]
#[case::labels_without_match("selector: {<»app: a|matchLabels: {app: a}>}", "unknown key `app`")]
#[case::duplicate_key("selector: {matchLabels: {a: b, »<a|c>: d}}", "duplicate key `a`")]
fn selectors(
    #[values(policy, peer, request)] of: fn(&str) -> String,
    #[case] spec: &str,
    #[case] words: &str,
) {
    check(&of(spec), words);
}

#[rstest]
#[case::selector_and_ref(
    "<selector: {matchLabels: {a: b}}, |>»targetRef: {kind: Service, name: s}",
    "only one of"
)]
#[case::selector_and_refs("selector: {matchLabels: {a: b}}, »<targetRefs: []|>", "only one of")]
#[case::ref_and_refs(
    "<targetRefs: [{kind: Service, name: s}], |>»targetRef: {kind: Service, name: s}",
    "only one of"
)]
#[case::no_name("targetRefs: [{kind: Service, name: »'<|s>'}]", "needs a `name`")]
#[case::namespace("targetRefs: [{kind: Service, name: s, namespace: »'<n|>'}]", "no `namespace`")]
#[case::service_group(
    "targetRefs: [{kind: »Service, group: <v1|core>, name: s}]",
    "cannot be `Service`"
)]
#[case::istio_gateway(
    "targetRefs: [{kind: »<Gateway|ServiceEntry>, group: networking.istio.io, name: s}]",
    "cannot be"
)]
#[case::route(
    "targetRefs: [{kind: »<HTTPRoute|GatewayClass>, group: gateway.networking.k8s.io, name: s}]",
    "cannot be"
)]
#[case::no_group(
    "targetRef: {kind: »Gateway, name: s<|, group: gateway.networking.k8s.io>}",
    "cannot be"
)]
#[case::many(&format!("»targetRefs: [{}<, {{kind: Service, name: s}}|>]", many(16, "{kind: Service, name: s#}")), "at most 16")]
#[case::long_name(&format!("targetRef: {{kind: Service, name: »{}<s|>}}", "s".repeat(253)), "253 characters")]
fn targets(
    #[values(policy, request)] of: fn(&str) -> String,
    #[case] spec: &str,
    #[case] words: &str,
) {
    check(&of(spec), words);
}

#[rstest]
#[case::peer(
    object("PeerAuthentication", "annotations: {istio.io/dry-run<|s>: »'true'}", ""),
    "only supported on"
)]
#[case::request(
    object("RequestAuthentication", "annotations: {istio.io/dry-run<|s>: »'true'}", ""),
    "only supported on"
)]
#[case::audit_even_false(
    dry_run("AuthorizationPolicy", "»'false'", "action: <AUDIT|ALLOW>"),
    "action AUDIT"
)]
#[case::custom(
    dry_run(
        "AuthorizationPolicy",
        "»'true'",
        "rules: [{}], action: <CUSTOM, provider: {name: p}|DENY>"
    ),
    "CUSTOM"
)]
#[case::no_boolean(
    dry_run("AuthorizationPolicy", "»'<yes|T>'", ""),
    "must be \"true\" or \"false\""
)]
#[case::unquoted(dry_run("AuthorizationPolicy", "»<true|'true'>", ""), "as a boolean")]
fn dry_runs(#[case] template: String, #[case] words: &str) {
    check(&template, words);
}

#[rstest]
#[case::deny_without_rules(policy("action: »<DENY|AUDIT>"), "without `rules`")]
#[case::custom_without_rules(
    policy("action: »CUSTOM, provider: {name: p}, rules: [<|{}>]"),
    "without `rules`"
)]
#[case::custom_without_provider(
    policy("action: »CUSTOM, rules: [{}]<|, provider: {name: p}>"),
    "`provider.name`"
)]
#[case::empty_provider(
    policy("action: CUSTOM, rules: [{}], »provider: {name: '<|p>'}"),
    "`provider.name`"
)]
#[case::provider_on_allow(
    policy("action: <ALLOW|CUSTOM>, rules: [{}], »provider: {name: p}"),
    "only for action CUSTOM"
)]
#[case::lower_case_action(policy("action: »<deny|DENY>, rules: [{}]"), "unknown value `deny`")]
#[case::null_rule(rule("»<null|{}>"), "a rule is null")]
#[case::null_from_entry(rule("{from: <[»null]|null>}"), "`source` is missing")]
#[case::null_to_entry(rule("{to: <[»null]|null>}"), "`operation` is missing")]
#[case::fieldless_source(rule("{from: [{»source: {principals: [<|a>]}}]}"), "has no value")]
#[case::fieldless_operation(rule("{to: [{»operation: {<|notPaths: [/]>}}]}"), "has no value")]
#[case::misplaced_field(source("»<paths|principals>: [/a]"), "unknown key `paths` in `source`")]
#[case::no_list(operation("methods: <»GET|[GET]>"), "expected a list")]
#[case::empty_value(operation("notHosts: [a, »'<|b>']"), "is empty")]
#[case::empty_condition_value(when("key: connection.sni, notValues: [»'<|b>']"), "is empty")]
#[case::many_rules(policy(&format!("»rules: [{}<, {{}}|>]", many(512, "{}"))), "at most 512")]
#[case::many_sources(rule(&format!("{{»from: [{}<, {{source: {{namespaces: [a]}}}}|>]}}", many(512, "{source: {namespaces: [n#]}}"))), "at most 512")]
fn shapes(#[case] template: String, #[case] words: &str) {
    check(&template, words);
}

#[rstest]
fn custom_takes_no_identity_field(
    #[values("principals", "namespaces", "serviceAccounts", "trustDomains", "requestPrincipals")]
    field: &str,
) {
    let negated = format!("not{}{}", field[..1].to_uppercase(), &field[1..]);
    for field in [field, &negated] {
        let rule = format!("{{from: [{{source: {{»<{field}: [a]|ipBlocks: ['::1']>}}}}]}}");
        check(&custom(&rule), "CUSTOM does not support");
    }
}

#[rstest]
fn custom_takes_no_identity_key(
    #[values(
        "source.principal",
        "source.namespace",
        "source.serviceAccount",
        "source.trustDomain",
        "request.auth.principal",
        "request.auth.audiences",
        "request.auth.presenter",
        "request.auth.claims[a]"
    )]
    key: &str,
) {
    let rule = format!("{{when: [{{key: »'<{key}|request.headers[a]>', values: [a]}}]}}");
    check(&custom(&rule), "CUSTOM does not support");
}

#[rstest]
#[case::address(source("ipBlocks: [»10.0.0.<256|255>]"), "not an IP address")]
#[case::leading_zero(source("notIpBlocks: [»10.0.0.<01|1>]"), "not an IP address")]
#[case::prefix_length(source("remoteIpBlocks: [»10.0.0.1/<33|8>]"), "not an IP address")]
#[case::ipv6_length(source("notRemoteIpBlocks: [»'::1/<129|128>']"), "not an IP address")]
#[case::address_condition(
    when("key: destination.ip, values: [»10.0.0.<*|0/24>]"),
    "not an IP address"
)]
#[case::port_range(operation("ports: [»'<65536|65535>']"), "not a port")]
#[case::port_sign(operation("notPorts: [»'<-1|0>']"), "not a port")]
#[case::port_unquoted(operation("ports: [»<80|'80'>]"), "as a number")]
#[case::port_condition(when("key: destination.port, values: [»'80<*|>']"), "not a port")]
#[case::accounts_and_principals(
    source("»serviceAccounts: [a], <principals|trustDomains>: [b]"),
    "cannot stand beside"
)]
#[case::accounts_and_an_empty_list(
    source("»serviceAccounts: [a], principals: <[]|null>"),
    "cannot stand beside"
)]
#[case::negated_accounts(
    source("»notServiceAccounts: [a], <notNamespaces|requestPrincipals>: [b]"),
    "cannot stand beside"
)]
#[case::many_accounts(source(&format!("»serviceAccounts: [{}<, a|>]", many(16, "a#"))), "at most 16")]
#[case::long_account(source(&format!("serviceAccounts: [»{}<a|>]", "a".repeat(320))), "320 characters")]
#[case::account_star(source("serviceAccounts: [»n/<*|a>]"), "wildcard")]
#[case::account_slashes(source("serviceAccounts: [»n/a</b|>]"), "neither")]
#[case::account_half(source("serviceAccounts: [»</|>a]"), "neither")]
#[case::account_condition(when("key: source.serviceAccount, values: [»n/<|a>]"), "neither")]
#[case::domain_stars(source("trustDomains: [»'*a<*|>']"), "one `*` only")]
#[case::domain_inner_star(source("notTrustDomains: [»a*<b|>]"), "one `*` only")]
#[case::domain_slash(
    rule(
        "{<from: [{source: {trustDomains: [»a/b]}}]|when: [{key: source.trustDomain, values: [a/b]}]>}"
    ),
    "has a `/`"
)]
#[case::domain_condition(when("key: source.trustDomain, values: [»a*<b|>]"), "one `*` only")]
#[case::named_variable(operation("paths: [»'/a/{<id|*>}']"), "braces only")]
#[case::part_of_a_segment(operation("notPaths: [»'/a/{*}<|/>.txt']"), "braces only")]
#[case::operator_after_rest(operation("paths: [»'/{**}/<{*}|a>']"), "operator after")]
#[case::star_in_template(operation("paths: [»'/{*}/a<*|~>']"), "path template cannot")]
#[case::empty_segment(operation("paths: [»'/{*}/</a|>']"), "path template cannot")]
#[case::empty_key(when("key: »'<|source.namespace>', values: [a]"), "needs a `key`")]
#[case::no_values(when("key: »source.namespace, values: []<|, notValues: [a]>"), "needs `values`")]
#[case::unknown_key(when("key: »source.namespace<s|>, values: [a]"), "unknown condition key")]
#[case::no_brackets(when("key: »'request.headers<|[a]>', values: [a]"), "must end in `[NAME]`")]
#[case::empty_brackets(
    when("key: »'request.auth.claims[<|a][b>]', values: [a]"),
    "must end in `[NAME]`"
)]
#[case::open_bracket(
    when("key: »'experimental.envoy.filters.a[b<|]>', values: [a]"),
    "must end in `[NAME]`"
)]
fn values(#[case] template: String, #[case] words: &str) {
    check(&template, words);
}

const PUBLIC_KEY: &str = r#"'{"keys": [{"kty": "RSA", "n": "AQAB", "e": "AQAB"}]}'"#;

#[rstest]
#[case::no_issuer(
    request("jwtRules: [»{<audiences: [a]|jwksUri: 'https://a.test'>}]"),
    "an `issuer` or a `jwksUri`"
)]
#[case::empty_issuer(request("jwtRules: [{issuer: »'<|i>'}]"), "not empty")]
#[case::scheme(jwt("jwksUri: »'<ftp|http>://a.test'"), "http or https")]
#[case::unparsable_uri(jwt("jwksUri: »'https://a.test:<x|8>/'"), "http or https")]
#[case::empty_uri(jwt("jwksUri: »<''|null>"), "http or https")]
#[case::long_uri(jwt(&format!("jwksUri: »'http://a/{}<a|>'", "a".repeat(2039))), "2048 characters")]
#[case::unparsable_keys(jwt(&format!("»jwks: <'{{'|{PUBLIC_KEY}>")), "not a JSON Web Key Set")]
#[case::keys_and_uri(jwt(&format!("»jwks: {PUBLIC_KEY}<, jwksUri: 'http://a.test'|>")), "only one of")]
#[case::both_spellings(
    jwt("jwksUri: 'http://a.test', jwks_uri: »<'http://a.test'|null>"),
    "only one of"
)]
#[case::audience(jwt("audiences: [»'<|a>']"), "not empty")]
#[case::header(jwt("fromHeaders: [{name: »'<|a>', prefix: ''}]"), "not empty")]
#[case::param(jwt("fromParams: [»'<|a>']"), "not empty")]
#[case::cookie(jwt("fromCookies: [»'<|a>']"), "not empty")]
#[case::copied_claim(jwt("outputClaimToHeaders: [{header: a, claim: »'<|a.b>'}]"), "not empty")]
#[case::copied_header(
    jwt("outputClaimToHeaders: [{header: »x<.|_>a, claim: a}]"),
    "not a valid header name"
)]
#[case::no_timeout(jwt("timeout: »<0|1>ms"), "whole number of milliseconds")]
#[case::part_of_a_millisecond(jwt("timeout: »1.5<ms|s>"), "whole number of milliseconds")]
#[case::spaced_claim(jwt("spaceDelimitedClaims: [»'<|a>']"), "not empty")]
#[case::many_spaced(jwt(&format!("»spaceDelimitedClaims: [{}<, a|>]", many(64, "c#"))), "at most 64")]
#[case::many_rules(request(&format!("»jwtRules: [{}<, {{issuer: i}}|>]", many(4096, "{issuer: i#}"))), "at most 4096")]
#[case::ports_without_selector(
    peer("»portLevelMtls: {80: {mode: DISABLE}}<|, selector: {matchLabels: {a: b}}>"),
    "needs a selector"
)]
#[case::no_ports(peer("selector: {matchLabels: {a: b}}, »portLevelMtls: {<|80: {}>}"), "is empty")]
#[case::port_zero(
    peer("selector: {matchLabels: {a: b}}, portLevelMtls: {»<0|1>: {}}"),
    "from 1 to 65535"
)]
#[case::port_range(
    peer("selector: {matchLabels: {a: b}}, portLevelMtls: {»'<65536|65535>': {}}"),
    "from 1 to 65535"
)]
#[case::mode(peer("mtls: {mode: »<strict|UNSET>}"), "unknown value")]
fn authentication(#[case] template: String, #[case] words: &str) {
    check(&template, words);
}

fn deny(rule: &str) -> String {
    policy(&format!("action: DENY, rules: [{rule}]"))
}

/// The near misses and the false alarms are Istio's own.
#[rstest]
#[case::no_labels(policy("»selector: {matchLabels: {}}"), Some("no labels"))]
#[case::no_selector(policy("selector: null"), None)]
#[case::symmetric_key(
    jwt(r#"»jwks: '{"keys": [{"kty": "oct", "k": "AQAB"}]}'"#),
    Some("symmetric")
)]
#[case::private_key(jwt(&format!("»jwks: {}", PUBLIC_KEY.replace("}]", r#", "d": "AQAB"}]"#))), Some("private"))]
#[case::public_key(jwt(&format!("jwks: {PUBLIC_KEY}")), None)]
#[case::no_port(deny("»{to: [{operation: {paths: [/a]}}]}"), Some("TCP"))]
#[case::not_ports(deny("{to: [{operation: {paths: [/a], notPorts: ['1']}}]}"), None)]
#[case::one_operation_has_ports(
    deny("{to: [{operation: {paths: [/a]}}, {operation: {ports: ['1']}}]}"),
    None
)]
#[case::principal_and_path(
    deny("»{from: [{source: {principals: [a]}}], to: [{operation: {paths: [/a]}}]}"),
    Some("TCP")
)]
#[case::port_condition(
    deny("»{to: [{operation: {paths: [/a]}}], when: [{key: destination.port, values: ['1']}]}"),
    Some("TCP")
)]
#[case::token_only(deny("»{from: [{source: {notRequestPrincipals: ['*']}}]}"), Some("TCP"))]
#[case::trust_domain_only(deny("»{from: [{source: {trustDomains: [a]}}]}"), Some("TCP"))]
#[case::namespace_only(deny("{from: [{source: {notNamespaces: [a]}}]}"), None)]
#[case::header_only(deny("{when: [{key: 'request.headers[a]', values: [b]}]}"), None)]
#[case::allow(operation("paths: [/a]"), None)]
fn warnings(#[case] text: String, #[case] words: Option<&str>) {
    let found = diagnostics(&read(&text, Admission::Enforce).unwrap().warnings);
    match words {
        Some(words) => assert_points(&found, &text, words),
        None => assert!(found.is_empty(), "{found:#?}"),
    }
}

#[test]
fn every_error_of_a_file_is_reported_at_once_and_in_order() {
    let text = [
        source("ipBlocks: [»a, »b], »principal: [c]"),
        "a: »*b\n".into(),
        peer("mtls: {mode: »ON}"),
        operation("ports: [»http], paths: [»'/{a}']"),
    ]
    .join("---\n");
    assert_points(&read(&text, Admission::Enforce).err().unwrap(), &text, "not an IP address");
}

#[rstest]
#[case::collected(Admission::Collect, "ports: [»http]", 1)]
#[case::reported(Admission::Report, "ports: [»http]", 1)]
#[case::unreadable_and_left_out(Admission::Report, "»port: ['80']", 0)]
fn a_rejection_can_be_listed(
    #[case] admission: Admission,
    #[case] fields: &str,
    #[case] kept: usize,
) {
    let text = operation(fields);
    let stream = read(&text, admission).unwrap();
    assert_points(&diagnostics(&stream.rejections), &text, "port");
    assert_eq!(stream.objects.len(), kept);
}
