//! Random AuthorizationPolicies and RequestAuthentications, drawn around the anchors.

use serde_json::{Map, Value, json};

use super::anchor::Anchor;
use super::dice::Dice;
use super::draft::object;
use super::spelling::{block, pattern, template};
use super::words::*;
use super::world::{Host, Port};

/// What a value is about: the field's name, if there is one, and the `when` key.
type Subject = (&'static str, &'static str);

const IDENTITY: &[Subject] = &[
    ("principals", "source.principal"),
    ("principals", "source.principal"),
    ("namespaces", "source.namespace"),
    ("serviceAccounts", "source.serviceAccount"),
    ("trustDomains", "source.trustDomain"),
    ("requestPrincipals", "request.auth.principal"),
];
const ADDRESS: &[Subject] = &[("ipBlocks", "source.ip"), ("remoteIpBlocks", "remote.ip")];
const OPERATION: &[&str] = &["hosts", "methods", "paths", "paths", "paths", "ports"];
const CONNECTION: &[&str] = &["destination.ip", "destination.port", "connection.sni"];
const CLAIMS: &[(&str, &str)] = &[
    ("request.auth.audiences", "/aud"),
    ("request.auth.presenter", "/azp"),
    ("request.auth.claims[groups]", "/groups"),
    ("request.auth.claims[scope]", "/scope"),
    ("request.auth.claims[iss]", "/iss"),
    ("request.auth.claims[level]", "/level"),
    ("request.auth.claims[realm][roles]", "/realm/roles"),
    ("request.auth.claims[realm.roles]", "/realm.roles"),
];
const HEADER: &str = "request.headers";

/// Draws the policies of one proxy.
pub(super) struct Author<'a> {
    pub dice: &'a mut Dice,
    pub anchors: &'a [Anchor<'a>],
    pub host: &'a Host,
    /// Whether the proxy verifies tokens. If not, few rules ask for one.
    pub has_jwt: bool,
}

/// An anchor, and the port on which the proxy gets it.
type Aim<'a> = (&'a Anchor<'a>, Port);

impl<'a> Author<'a> {
    pub fn objects(&mut self) -> Vec<Value> {
        let actions = ["ALLOW", "ALLOW", "ALLOW", "DENY", "DENY", "DENY", "AUDIT", "CUSTOM"];
        let provider = self.dice.pick(PROVIDERS);
        // Envoy orders rules by the bytes of their names, which these put to the test.
        let suffixes = ["", "-2", "10", "2", ".a"];
        let mut objects = Vec::new();
        for suffix in &suffixes[..self.dice.between(1, suffixes.len())] {
            let action = self.dice.pick(&actions);
            objects.push(self.policy(&format!("{}{suffix}", self.host.name), action, provider));
        }
        if self.has_jwt {
            let rules = self.dice.several((1, 3), jwt_rule);
            objects.push(self.attached(
                "RequestAuthentication",
                self.host.name,
                json!({"jwtRules": rules}),
            ));
        }
        objects
    }

    fn attached(&mut self, kind: &str, name: &str, mut spec: Value) -> Value {
        if self.dice.chance(85) {
            spec["selector"] = json!({"matchLabels": {"app": self.host.name}});
        }
        let namespace = if self.dice.chance(85) { self.host.namespace } else { "istio-system" };
        object(kind, namespace, name, spec)
    }

    fn policy(&mut self, name: &str, action: &str, provider: &str) -> Value {
        let count = match self.dice.between(0, 39) {
            0 if action == "ALLOW" => 0,
            1 => 12,
            roll => 1 + roll % if action == "ALLOW" { 3 } else { 2 },
        };
        let rules: Vec<_> = (0..count).map(|_| self.rule(action)).collect();
        let mut spec = json!({"action": action, "rules": rules});
        if action == "CUSTOM" {
            let other = self.dice.pick(&["unknown", "by-http", "by-grpc"]);
            spec["provider"] = json!({"name": if self.dice.chance(90) { provider } else { other }});
        }
        let mut policy = self.attached("AuthorizationPolicy", name, spec);
        if matches!(action, "ALLOW" | "DENY") && self.dice.chance(18) {
            policy["metadata"]["annotations"] = json!({"istio.io/dry-run": "true"});
        }
        policy
    }

    fn aim(&mut self) -> Aim<'a> {
        let here = |anchor: &'a Anchor<'a>| {
            let guard = anchor.guards().into_iter().find(|guard| guard.0.name == self.host.name)?;
            Some((anchor, guard.1))
        };
        let aims: Vec<_> = self.anchors.iter().filter_map(here).collect();
        if aims.is_empty() {
            return (self.dice.one(self.anchors), self.host.ports[0]);
        }
        self.dice.pick(&aims)
    }

    fn rule(&mut self, action: &str) -> Value {
        let (aim, custom) = (self.aim(), action == "CUSTOM");
        let mut rule = Map::new();
        // A DENY that asks little denies everything, which leaves the other filters untried.
        let least = if action == "DENY" { 2 } else { usize::from(self.dice.chance(97)) };
        for _ in 0..self.dice.between(least, least + 1) {
            let (key, entry) = match self.dice.between(0, 9) {
                0..=2 => ("from", json!({"source": self.source(aim, custom)})),
                3..=6 => ("to", json!({"operation": self.operation(aim)})),
                _ => ("when", self.condition(aim, custom)),
            };
            if let Value::Array(entries) = rule.entry(key).or_insert(json!([])) {
                entries.push(entry);
            }
        }
        rule.into()
    }

    /// CUSTOM runs before authentication, so admission keeps identities out of it.
    fn source_subject(&mut self, custom: bool) -> Subject {
        let subject = self.dice.pick(IDENTITY);
        let pointless = subject.0 == "requestPrincipals" && !self.has_jwt && self.dice.chance(80);
        if custom || pointless || self.dice.chance(25) { self.dice.pick(ADDRESS) } else { subject }
    }

    fn source(&mut self, aim: Aim, custom: bool) -> Map<String, Value> {
        let mut fields: Vec<_> =
            (0..self.dice.pick(&[1, 1, 2])).map(|_| self.source_subject(custom).0).collect();
        if fields.contains(&"serviceAccounts") {
            fields.retain(|field| !matches!(*field, "principals" | "namespaces"));
        }
        self.clause(&fields, aim)
    }

    fn operation(&mut self, aim: Aim) -> Map<String, Value> {
        let count = self.dice.pick(&[1, 1, 2]);
        let fields = self.dice.several((count, count), |dice| dice.pick(OPERATION));
        self.clause(&fields, aim)
    }

    fn clause(&mut self, fields: &[&str], aim: Aim) -> Map<String, Value> {
        let mut clause = Map::new();
        for field in fields {
            let negated = format!("not{}{}", field[..1].to_uppercase(), &field[1..]);
            clause.extend(self.lists([field, &negated], field, aim));
        }
        clause
    }

    fn condition(&mut self, aim: Aim, custom: bool) -> Value {
        let (subject, key) = match self.dice.between(0, 11) {
            0..=4 if self.has_jwt && !custom => {
                let (key, pointer) = self.dice.pick(CLAIMS);
                (pointer, key.to_owned())
            }
            0..=6 => {
                let (subject, name) = match self.dice.between(0, 19) {
                    0 => ("methods", ":method"),
                    1 => ("paths", ":path"),
                    2 => ("hosts", self.dice.pick(&["host", ":authority"])),
                    3 => (HEADER, self.dice.pick(PROXY_HEADERS).0),
                    4 | 5 if self.has_jwt => ("/sub", "x-user"),
                    _ => (HEADER, aim.0.header.0),
                };
                let name = if self.dice.chance(20) { name.to_uppercase() } else { name.into() };
                (subject, format!("{HEADER}[{name}]"))
            }
            7 | 8 => {
                let (field, key) = self.source_subject(custom);
                (field, key.into())
            }
            9 if self.dice.chance(20) => (HEADER, "experimental.envoy.filters.a.b[c]".into()),
            _ => {
                let key = self.dice.pick(CONNECTION);
                (key, key.into())
            }
        };
        let mut condition = self.lists(["values", "notValues"], subject, aim);
        condition.insert("key".into(), key.into());
        condition.into()
    }

    /// A list of values, its negation, or both.
    fn lists(&mut self, names: [&str; 2], subject: &str, aim: Aim) -> Map<String, Value> {
        let sides = self.dice.pick(&[&[0][..], &[0], &[0], &[0], &[1], &[1], &[0, 1]]);
        let mut lists = Map::new();
        for &side in sides {
            let values: Vec<_> = (0..self.dice.pick(&[1, 1, 2, 3]))
                .map(|index| {
                    let aim = if side + index == 0 { aim } else { self.aim() };
                    self.value(subject, aim)
                })
                .collect();
            lists.insert(names[side].into(), values.into());
        }
        lists
    }

    fn value(&mut self, subject: &str, (anchor, port): Aim) -> String {
        let dice = &mut *self.dice;
        // Behind a gateway the peer is the gateway.
        let peer =
            anchor.via.map(|via| via.0).filter(|it| it.name != self.host.name && dice.chance(70));
        let (namespace, account) =
            peer.map_or((anchor.namespace, anchor.account), |it| (it.namespace, it.account));
        let text = match subject {
            "principals" => {
                let other = dice.pick(DOMAINS);
                let domain = dice.pick(&[anchor.domain, anchor.domain, DOMAINS[0], other]);
                format!("{domain}/ns/{namespace}/sa/{account}")
            }
            "namespaces" => namespace.into(),
            "serviceAccounts" if dice.chance(30) => return account.into(),
            "serviceAccounts" => return format!("{namespace}/{account}"),
            "trustDomains" => {
                let domain = if dice.chance(70) { anchor.domain } else { dice.pick(DOMAINS) };
                let (head, tail) = dice.cut(domain);
                return dice.one(&[domain.into(), format!("{head}*"), format!("*{tail}")]).clone();
            }
            "requestPrincipals" => {
                format!("{}/{}", anchor.claim("/iss", dice), anchor.claim("/sub", dice))
            }
            "ipBlocks" | "remoteIpBlocks" => {
                let other = dice.pick(V4);
                return block(dice.pick(&[anchor.ip, anchor.ip, other]), dice);
            }
            "destination.ip" => {
                let own = self.host.ip.unwrap_or("198.51.100.10");
                return block(dice.pick(&[own, own, "2001:db8::10", V4[0]]), dice);
            }
            "ports" | "destination.port" => {
                return dice.pick(&[port.1, port.1, port.0, 8080]).to_string();
            }
            "connection.sni" if dice.chance(50) => {
                format!("outbound_.{}_._.{}", port.0, self.host.service())
            }
            "hosts" | "connection.sni" => anchor.host.clone(),
            "methods" => anchor.method.into(),
            "paths" if dice.chance(25) => return template(&anchor.segments, dice),
            "paths" => anchor.path(),
            HEADER => anchor.header.1.into(),
            pointer => {
                let claim = anchor.claim(pointer, dice);
                claim.split_whitespace().next().filter(|_| dice.chance(50)).unwrap_or(&claim).into()
            }
        };
        pattern(&text, dice)
    }
}

fn jwt_rule(dice: &mut Dice) -> Value {
    let issuer = if dice.chance(60) { ISSUERS[0] } else { dice.pick(ISSUERS) };
    let mut rule = json!({"issuer": issuer, "jwksUri": "https://id.example.test/keys"});
    let options = [
        (20, "audiences", json!([dice.pick(AUDIENCES), dice.pick(AUDIENCES)])),
        (15, "fromHeaders", json!([{"name": "X-Token", "prefix": dice.pick(&["", "Token "])}])),
        (10, "fromParams", json!(["token"])),
        (10, "fromCookies", json!(["session"])),
        (40, "forwardOriginalToken", json!(true)),
        (10, "outputPayloadToHeader", json!("x-payload")),
        (
            30,
            "outputClaimToHeaders",
            json!([{"header": "x-user", "claim": dice.pick(&["sub", "sub", "level", "realm.roles"])}]),
        ),
        (20, "spaceDelimitedClaims", json!([dice.pick(&["groups", "realm.roles"])])),
    ];
    for (percent, key, value) in options {
        if dice.chance(percent) {
            rule[key] = value;
        }
    }
    rule
}
