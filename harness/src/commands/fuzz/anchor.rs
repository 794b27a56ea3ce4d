//! One request, around which both rules and other requests are drawn.
//!
//! Rules and requests drawn apart would almost never meet, and every verdict would be the default.

use serde_json::{Value, json};

use super::dice::Dice;
use super::words::*;
use super::world::{Host, Port, World};

pub(super) struct Anchor<'w> {
    pub target: &'w Host,
    pub port: Port,
    pub via: Option<(&'w Host, Port)>,
    pub domain: &'static str,
    pub namespace: &'static str,
    pub account: &'static str,
    pub ip: &'static str,
    pub method: &'static str,
    pub segments: Vec<&'static str>,
    pub host: String,
    pub header: (&'static str, &'static str),
    pub claims: Value,
}

impl<'w> Anchor<'w> {
    pub fn new(world: &'w World, dice: &mut Dice) -> Self {
        let target = if dice.chance(40) { &world.hosts[0] } else { dice.one(&world.hosts) };
        let gateway = world.gateway().filter(|_| target.kind != "gateway" && dice.chance(50));
        Self {
            target,
            port: dice.pick(&target.ports),
            via: gateway.map(|gateway| (gateway, dice.pick(&gateway.ports))),
            domain: if dice.chance(88) { world.domain } else { dice.pick(DOMAINS) },
            namespace: dice.pick(NAMESPACES),
            account: dice.pick(ACCOUNTS),
            ip: dice.pick(if world.ipv6 { V6 } else { V4 }),
            method: dice.pick(METHODS),
            segments: dice.several((1, 3), |dice| dice.pick(SEGMENTS)),
            host: if dice.chance(50) { target.service() } else { dice.pick(HOSTS).into() },
            header: match dice.chance(25) {
                true => dice.pick(PROXY_HEADERS),
                false => (dice.pick(HEADER_NAMES), dice.pick(HEADER_VALUES)),
            },
            claims: claims(dice),
        }
    }

    pub fn principal(&self) -> String {
        format!("{}/ns/{}/sa/{}", self.domain, self.namespace, self.account)
    }

    pub fn path(&self) -> String {
        format!("/{}", self.segments.join("/"))
    }

    /// The proxies on its way, each with the port that its policies see.
    pub fn guards(&self) -> Vec<(&'w Host, Port)> {
        self.via.into_iter().chain([(self.target, self.port)]).collect()
    }

    /// One of the strings in a claim.
    pub fn claim(&self, pointer: &str, dice: &mut Dice) -> String {
        let value = match self.claims.pointer(pointer) {
            Some(Value::Array(items)) => dice.one(items),
            other => other.unwrap_or(&Value::Null),
        };
        value.as_str().map_or_else(|| value.to_string(), String::from)
    }
}

pub(super) fn claims(dice: &mut Dice) -> Value {
    let mut one_or_more =
        |words: &[&'static str]| match dice.several((1, 2), |dice| dice.pick(words)) {
            single if single.len() == 1 && dice.chance(70) => json!(single[0]),
            list => json!(list),
        };
    let (audience, groups, roles) =
        (one_or_more(AUDIENCES), one_or_more(GROUPS), one_or_more(GROUPS));
    let mut claims = json!({
        "iss": if dice.chance(70) { ISSUERS[0] } else { dice.pick(ISSUERS) },
        "sub": dice.pick(SUBJECTS),
        "aud": audience,
        "azp": dice.pick(AUDIENCES),
        "groups": groups,
        "scope": dice.pick(&["read write", "read", " read  all "]),
        "realm": {"roles": roles},
        "realm.roles": dice.pick(GROUPS),
        "level": dice.one(&[json!(3), json!("3"), json!(true), json!(""), json!(1.5)]),
    });
    if let Some(claims) = claims.as_object_mut() {
        claims.retain(|name, _| name == "iss" || dice.chance(90));
    }
    claims
}
