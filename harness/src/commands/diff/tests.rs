//! The search, checked against trying every request of a small world.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{Diff, Pair, VerdictChange, compare};
use crate::analysis::{Gap, Gaps};
use crate::input::load::{CaseFile, Input, Loader, Options};
use crate::mesh::Mesh;
use crate::model::{Answer, Probe, Token, Verdict, Versions};
use crate::plan;
use crate::predict::Predictor;

/// Something that rules can read: where it is written, its values in rules, and a request key with
/// values that were chosen without regard to the classes.
#[derive(Clone, Copy, Debug)]
pub(in crate::commands) struct Field {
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
pub(in crate::commands) const PRINCIPALS: Field = field(
    "from",
    "principals",
    &["cluster.local/ns/a/sa/web", "*/sa/job", "cluster.local/ns/b/*", "*", "*/sa/edge"],
    "",
);
/// A caller's sidecar routes by Host, so these also decide whether the server sees an identity.
pub(in crate::commands) const ROUTED_HOSTS: Field = field(
    "to",
    "hosts",
    &["a.test", "*.test", "a.*", "server", "server.a*", "*:8080", "*.local", "client"],
    "host: [a.test, A.TEST, a.org, c, client, server, 'server:8080', server.a, server.a.svc, \
     server.ab, server.a.svc.cluster.local, 'server.a.svc.cluster.local:1', 'c:8080']",
);
pub(in crate::commands) const FIELDS: &[Field] = &[
    PRINCIPALS,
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
    field(
        "to",
        "hosts",
        &["a.test", "*.test", "server*"],
        "host: [a.test, A.TEST, b.test, server.a]",
    ),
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
pub(in crate::commands) struct World {
    policies: Vec<(&'static str, Vec<RuleDraw>)>,
    mtls: &'static str,
    account: &'static str,
    /// What the server's port 8080 is declared as.
    protocol: &'static str,
    jwt_rules: &'static str,
}

pub(in crate::commands) fn world() -> impl Strategy<Value = World> {
    let values = |most| prop::collection::vec(any::<Index>(), 0..=most);
    let rule = prop::collection::vec((any::<Index>(), values(2), values(1)), 0..=3);
    let policy = (select(&["ALLOW", "ALLOW", "DENY"][..]), prop::collection::vec(rule, 1..=2));
    let issuers = ["[{issuer: one}]", "[{issuer: one, audiences: [api]}, {issuer: two}]", "[]"];
    (
        prop::collection::vec(policy, 0..=3),
        select(&["PERMISSIVE", "STRICT", "DISABLE"][..]),
        select(&["web", "job"][..]),
        select(&["http", "http", "auto"][..]),
        select(issuers.to_vec()),
    )
        .prop_map(|(policies, mtls, account, protocol, jwt_rules)| World {
            policies,
            mtls,
            account,
            protocol,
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
        (10, ..) => new.protocol = other.protocol,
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
    for (field, values, not_values) in draw.iter().filter(|drawn| drawn.1.len() + drawn.2.len() > 0)
    {
        let Field { part, name, values: known, .. } = *field.get(fields);
        let pick =
            |picks: &[Index]| json!(picks.iter().map(|pick| pick.get(known)).collect::<Vec<_>>());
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

/// The tokens and requests of a case that tries every value of the fields.
pub(in crate::commands) fn every_request(fields: &[Field]) -> String {
    let mut keys = HashSet::new();
    let sent =
        fields.iter().map(|field| field.sent).filter(|sent| keys.insert(sent.split(':').next()));
    let sent: String =
        sent.filter(|sent| !sent.is_empty()).map(|sent| format!(", {sent}")).collect();
    let ips = fields.iter().find(|field| field.name == "ipBlocks").map_or("", |field| field.sent);
    let from = "from: [client, a/web, b/job, bc/x, c/job, unmeshed]";
    format!(
        "tokens:
  ann: {{claims: {{iss: one, sub: ann, aud: api, groups: [dev]}}}}
  bob: {{claims: {{iss: one, sub: bob, aud: web, groups: ops}}}}
  both: {{claims: {{iss: two, sub: bob, aud: [api, web], groups: [ops, data]}}}}
  other: {{claims: {{iss: three, sub: ann}}}}
  stale: {{claims: {{iss: one, sub: ann}}, state: expired}}
requests:
- {{{from}, to: 'server:8080'{sent}}}
- {{from: unmeshed, via: edge, to: 'server:8080'{sent}}}
- {{{from}, to: ['server:8080', 'server:9000'], protocol: [tcp, tls], {ips}}}
- {{from: [client, unmeshed], to: ['server:7000', 'server:7001', 'server:8080'], direct: true{sent}}}
- {{from: unmeshed, to: ['server:7000', 'server:7001'], direct: true, protocol: tcp, {ips}}}
"
    )
}

pub(in crate::commands) fn load(world: &World, fields: &[Field], requests: &str) -> Input {
    let World { mtls, account, protocol, jwt_rules, .. } = world;
    let mut text = format!(
        "namespace: a
workloads:
  server: {{ports: {{8080: {protocol}, 9000: tcp}}}}
  client: {{serviceAccount: {account}}}
  edge: {{kind: gateway}}
{requests}"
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
    Loader::new(Options::default())
        .case(&case)
        .unwrap_or_else(|errors| panic!("{errors:?}\n{text}"))
}

pub(in crate::commands) fn brute_force(input: &Input) -> Vec<(String, Probe, Answer)> {
    let mesh = Mesh::build(input).unwrap();
    let planned = plan::expand(&mesh, &input.cases[0], plan::Room::default()).unwrap().probes;
    let predictor = Predictor::new(&mesh, &Versions::DEFAULT);
    let answer = |probe: &Probe| predictor.predict(probe).answer;
    planned
        .into_iter()
        .map(|planned| (planned.id, planned.probe.clone(), answer(&planned.probe)))
        .collect()
}

/// The probes of the new side's examples, and the tokens and requests of a case that has them.
fn examples<'d>(diff: &'d Diff) -> (Vec<&'d Probe>, String) {
    let runs = diff.changes().filter_map(|change| change.sides[1].as_ref());
    let mut ids = HashSet::new();
    let probes =
        runs.map(|run| &run.probe).filter(|probe| ids.insert(plan::id(diff.meshes[1], probe)));
    let probes: Vec<_> = probes.collect();
    let keys = |probe: &&Probe| Value::from_iter(plan::keys(diff.meshes[1], probe));
    let token = |token: &Token| {
        (token.name.to_string(), json!({"claims": token.claims, "state": token.state}))
    };
    let tokens = Value::from_iter(diff.tokens.iter().map(|named| token(named)));
    let case =
        format!("tokens: {tokens}\nrequests: {}\n", Value::from_iter(probes.iter().map(keys)));
    (probes, case)
}

pub(in crate::commands) fn config() -> Config {
    let usual = Config::default();
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { usual.cases } else { 24 };
    Config { cases, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..usual }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_change_that_brute_force_finds_has_its_group(
        fields in prop_oneof![subsequence(FIELDS, 3), Just(vec![PRINCIPALS, ROUTED_HOSTS])],
        (old, other, what, at) in (world(), world(), 0..11_u8, any::<Index>()),
    ) {
        let new = edited(&old, other, what, at);
        let inputs = [&old, &new].map(|world| load(world, &fields, &every_request(&fields)));
        let [before, after] = inputs.each_ref().map(brute_force);
        let pair = Pair::new(inputs).unwrap();
        let diff = compare(&pair, &Versions::DEFAULT);
        let mut foreign_host = Gaps::default();
        foreign_host.add_about(Gap::ForeignHost, ["server"]);
        prop_assert!(diff.is_exhaustive() || diff.gaps == foreign_host, "{:?}", diff.gaps);

        for ((id, probe, old), (_, _, new)) in before.iter().zip(&after) {
            let Some(shift) = VerdictChange::of([Some(old), Some(new)]) else { continue };
            // A sidecar sends this Host to the client's own Service.
            if [old, new].iter().any(|answer| answer.verdict == Verdict::NoRoute) && &*probe.host == "client" {
                continue;
            }
            let mut alike = diff.groups.iter().filter(|group| group.workload[0] == Some(probe.to.workload));
            let is_told = alike.any(|group| {
                let is_named = group.port.number == probe.to.port;
                let is_rest = probe.direct && diff.groups.iter().all(|group| group.port.number != probe.to.port);
                group.verdicts == shift && (is_named || is_rest)
            });
            prop_assert!(is_told, "no group for {id}: {shift:?}");
        }
        for group in &diff.groups {
            prop_assert!(!group.changes.is_empty());
            for change in &group.changes {
                let answers = change.sides.each_ref().map(|side| side.as_ref().map(|run| &run.predicted));
                prop_assert_eq!(VerdictChange::of(answers), Some(group.verdicts.clone()), "{}", change.id);
            }
        }

        let (probes, case) = examples(&diff);
        if !probes.is_empty() {
            let read_back = brute_force(&load(&new, &fields, &case));
            prop_assert_eq!(Vec::from_iter(read_back.iter().map(|(_, probe, _)| probe)), probes);
        }
    }
}
