//! The search, checked against trying every request of a small world.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{Pair, VerdictChange, compare};
use crate::input::load::{CaseFile, Input, Loader, Options};
use crate::mesh::Mesh;
use crate::model::{Answer, DEFAULT_ENVOY, Probe};
use crate::plan;
use crate::predict::Predictor;

/// Something that rules can read: where it is written, its values in rules, and a request key with
/// values that were chosen without regard to the classes.
#[derive(Clone, Copy, Debug)]
struct Field {
    part: &'static str,
    name: &'static str,
    values: &'static [&'static str],
    sent: &'static str,
}

const fn field(
    part: &'static str,
    name: &'static str,
    values: &'static [&'static str],
    sent: &'static str,
) -> Field {
    Field { part, name, values, sent }
}

const TOKENS: &str = "token: [none, ann, bob, both, other, stale]";
const FIELDS: &[Field] = &[
    field(
        "from",
        "principals",
        &["cluster.local/ns/a/sa/web", "*/sa/job", "cluster.local/ns/b/*", "*"],
        "",
    ),
    field("from", "namespaces", &["a", "b", "b*", "*c"], ""),
    field(
        "from",
        "ipBlocks",
        &["10.0.0.0/8", "10.1.0.0/16", "10.1.2.3"],
        "ip: [10.9.9.9, 10.1.9.9, 10.1.2.3, 11.0.0.0]",
    ),
    field(
        "from",
        "remoteIpBlocks",
        &["10.0.0.0/8", "10.1.0.0/16"],
        "headers: [{}, {x-forwarded-for: [10.9.9.9, 10.1.9.9, 9.9.9.9]}]",
    ),
    field("from", "requestPrincipals", &["*", "one/ann", "one/*", "*/bob"], TOKENS),
    field("to", "methods", &["GET", "POST", "P*", "*T"], "method: [GET, POST, PUT, PATCH, DELETE]"),
    field(
        "to",
        "paths",
        &["/a", "/a*", "/a/*", "*.js", "/a/{*}", "/{*}/b"],
        "path: [/, /a, /ab, /a/, /a/b, /a/b/c, /a.js, /a/q.js, /a/b/q.js, /q.js, /q/b]",
    ),
    field("to", "hosts", &["a.test", "*.test", "a.*"], "host: [a.test, b.test, a.org, A.TEST, c]"),
    field("to", "ports", &["8080", "9000", "7000"], ""),
    field(
        "when",
        "request.headers[x-k]",
        &["v", "v*", "*w", "*"],
        "headers: [{}, {x-k: [v, vv, vw, w, q, '', {repeat: [v, w]}, {repeat: [q, vv]}]}]",
    ),
    field("when", "request.auth.claims[groups]", &["dev", "ops", "d*"], TOKENS),
    field("when", "request.auth.audiences", &["api", "web"], TOKENS),
];

/// Each constraint is a field, its values and its negated values.
type RuleDraw = Vec<(Index, Vec<Index>, Vec<Index>)>;

/// One side, but for the fields that its rules read.
#[derive(Clone, Debug)]
struct World {
    policies: Vec<(&'static str, Vec<RuleDraw>)>,
    mtls: &'static str,
    account: &'static str,
    jwt_rules: &'static str,
}

fn world() -> impl Strategy<Value = World> {
    let values = |most| prop::collection::vec(any::<Index>(), 0..=most);
    let rule = prop::collection::vec((any::<Index>(), values(2), values(1)), 0..=3);
    let policy = (select(&["ALLOW", "ALLOW", "DENY"][..]), prop::collection::vec(rule, 1..=2));
    let issuers = ["[{issuer: one}]", "[{issuer: one, audiences: [api]}, {issuer: two}]", "[]"];
    (
        prop::collection::vec(policy, 0..=3),
        select(&["PERMISSIVE", "STRICT", "DISABLE"][..]),
        select(&["web", "job"][..]),
        select(issuers.to_vec()),
    )
        .prop_map(|(policies, mtls, account, jwt_rules)| World {
            policies,
            mtls,
            account,
            jwt_rules,
        })
}

/// `old`, with one thing taken from `other`.
fn edited(old: &World, other: World, what: u8, at: Index) -> World {
    let mut new = old.clone();
    let place = (!old.policies.is_empty()).then(|| at.index(old.policies.len()));
    match (what, place, other.policies.first().cloned()) {
        (0, ..) => new.mtls = other.mtls,
        (1, ..) => new.account = other.account,
        (2, ..) => new.jwt_rules = other.jwt_rules,
        (3, ..) => new = other,
        (4..=7, Some(place), Some((_, rules))) => new.policies[place].1[0] = rules[0].clone(),
        (8, _, Some(policy)) | (_, None, Some(policy)) => new.policies.push(policy),
        (_, Some(place), _) => _ = new.policies.remove(place),
        _ => {}
    }
    new
}

fn rule(draw: &RuleDraw, fields: &[Field]) -> Value {
    let mut rule = json!({});
    for (field, values, not_values) in draw.iter().filter(|it| it.1.len() + it.2.len() > 0) {
        let Field { part, name, values: known, .. } = *field.get(fields);
        let pick =
            |picks: &[Index]| json!(picks.iter().map(|it| it.get(known)).collect::<Vec<_>>());
        let (values, not_values) = (pick(values), pick(not_values));
        let mut entries = rule[part].as_array().cloned().unwrap_or_default();
        if part == "when" {
            entries.push(json!({"key": name, "values": values, "notValues": not_values}));
        } else {
            // A field that is drawn twice starts another entry.
            let inner = if part == "from" { "source" } else { "operation" };
            if entries.last().is_none_or(|entry| entry[inner].get(name).is_some()) {
                entries.push(json!({}));
            }
            let entry = &mut entries.last_mut().unwrap()[inner];
            entry[name] = values;
            entry[format!("not{}{}", name[..1].to_uppercase(), &name[1..])] = not_values;
        }
        rule[part] = entries.into();
    }
    rule
}

fn load(world: &World, fields: &[Field]) -> Input {
    let World { mtls, account, jwt_rules, .. } = world;
    let mut keys = HashSet::new();
    let sent = fields.iter().map(|it| it.sent).filter(|it| keys.insert(it.split(':').next()));
    let sent: String = sent.filter(|it| !it.is_empty()).map(|it| format!(", {it}")).collect();
    let ips = fields.iter().find(|it| it.name == "ipBlocks").map_or("", |it| it.sent);
    let from = "from: [client, a/web, b/job, bc/x, c/job, unmeshed]";
    let mut text = format!(
        "namespace: a
workloads:
  server: {{ports: {{8080: http, 9000: tcp}}}}
  client: {{serviceAccount: {account}}}
tokens:
  ann: {{claims: {{iss: one, sub: ann, aud: api, groups: [dev]}}}}
  bob: {{claims: {{iss: one, sub: bob, aud: web, groups: ops}}}}
  both: {{claims: {{iss: two, sub: bob, aud: [api, web], groups: [ops, data]}}}}
  other: {{claims: {{iss: three, sub: ann}}}}
  stale: {{claims: {{iss: one, sub: ann}}, state: expired}}
requests:
- {{{from}, to: 'server:8080'{sent}}}
- {{{from}, to: ['server:8080', 'server:9000'], protocol: [tcp, tls], {ips}}}
- {{from: [client, unmeshed], to: ['server:7000', 'server:7001'], direct: true{sent}}}
- {{from: unmeshed, to: ['server:7000', 'server:7001'], direct: true, protocol: tcp, {ips}}}
"
    );
    let mut add = |kind: &str, name: &str, spec: &str| {
        let head = format!("apiVersion: security.istio.io/v1\nkind: {kind}");
        let selector = "selector: {matchLabels: {app: server}}";
        text += &format!("---\n{head}\nmetadata: {{name: {name}}}\nspec: {{{selector}, {spec}}}\n");
    };
    add("PeerAuthentication", "mtls", &format!("mtls: {{mode: {mtls}}}"));
    add("RequestAuthentication", "jwt", &format!("jwtRules: {jwt_rules}"));
    for (at, (action, rules)) in world.policies.iter().enumerate() {
        let rules: Value = rules.iter().map(|draw| rule(draw, fields)).collect();
        add("AuthorizationPolicy", &format!("p{at}"), &format!("action: {action}, rules: {rules}"));
    }
    let case = CaseFile::in_memory("world", "world.case.yaml", &text);
    Loader::new(Options::default()).case(&case).unwrap_or_else(|it| panic!("{it:?}\n{text}"))
}

fn brute_force(input: &Input) -> Vec<(String, Probe, Answer)> {
    let mesh = Mesh::build(input).unwrap();
    let planned = plan::expand(&mesh, &input.cases[0]).unwrap().probes;
    let predictor = Predictor::new(&mesh, &DEFAULT_ENVOY);
    let answer = |probe: &Probe| predictor.predict(probe).answer;
    planned
        .into_iter()
        .map(|planned| (planned.id, planned.probe.clone(), answer(&planned.probe)))
        .collect()
}

fn config() -> Config {
    let usual = Config::default();
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { usual.cases } else { 32 };
    Config { cases, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..usual }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_change_that_brute_force_finds_has_its_group(
        fields in subsequence(FIELDS, 3),
        (old, other, what, at) in (world(), world(), 0..10_u8, any::<Index>()),
    ) {
        let inputs = [&old, &edited(&old, other, what, at)].map(|it| load(it, &fields));
        let [before, after] = inputs.each_ref().map(brute_force);
        let pair = Pair::new(inputs).unwrap();
        let diff = compare(&pair, &DEFAULT_ENVOY);
        prop_assert!(diff.is_exhaustive(), "{:?}", diff.doubts);

        for ((id, probe, old), (_, _, new)) in before.iter().zip(&after) {
            let Some(shift) = VerdictChange::of([Some(old), Some(new)]) else { continue };
            let mut alike = diff.groups.iter().filter(|it| it.workload[0] == Some(probe.to.workload));
            let is_told = alike.any(|group| {
                let is_named = group.door.port == probe.to.port;
                let is_rest = probe.direct && diff.groups.iter().all(|it| it.door.port != probe.to.port);
                group.shift == shift && (is_named || is_rest)
            });
            prop_assert!(is_told, "no group for {id}: {shift:?}");
        }
        for group in &diff.groups {
            prop_assert!(!group.changes.is_empty());
            for change in &group.changes {
                let answers = change.sides.each_ref().map(|it| it.as_ref().map(|it| &it.predicted));
                prop_assert_eq!(VerdictChange::of(answers), Some(group.shift.clone()), "{}", change.id);
            }
        }
    }
}
