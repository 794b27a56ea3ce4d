//! One random request, from which both the rules and the other requests are derived.
//!
//! Independent random rules and requests would almost never match, and every verdict would be the
//! default.
//!
//! Rules and requests drawn apart would almost never meet, and every verdict would be the default.

use serde_json::{Value, json};

use super::names::*;
use super::random_mesh::{Port, RandomMesh, RandomWorkload};
use super::rng::Rng;

pub(super) struct SeedRequest<'m> {
    pub target: &'m RandomWorkload,
    pub port: Port,
    pub via: Option<(&'m RandomWorkload, Port)>,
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

impl<'m> SeedRequest<'m> {
    pub fn new(mesh: &'m RandomMesh, rng: &mut Rng) -> Self {
        let target = if rng.chance(40) { &mesh.workloads[0] } else { rng.one(&mesh.workloads) };
        let gateway = mesh.gateway().filter(|_| target.kind != "gateway" && rng.chance(50));
        Self {
            target,
            port: rng.pick(&target.ports),
            via: gateway.map(|gateway| (gateway, rng.pick(&gateway.ports))),
            domain: if rng.chance(88) { mesh.domain } else { rng.pick(DOMAINS) },
            namespace: rng.pick(NAMESPACES),
            account: rng.pick(ACCOUNTS),
            ip: rng.pick(if mesh.ipv6 { V6 } else { V4 }),
            method: rng.pick(METHODS),
            segments: rng.several((1, 3), |rng| rng.pick(SEGMENTS)),
            host: if rng.chance(50) { target.service() } else { rng.pick(HOSTS).into() },
            header: match rng.chance(25) {
                true => rng.pick(PROXY_HEADERS),
                false => (rng.pick(HEADER_NAMES), rng.pick(HEADER_VALUES)),
            },
            claims: claims(rng),
        }
    }

    pub fn principal(&self) -> String {
        format!("{}/ns/{}/sa/{}", self.domain, self.namespace, self.account)
    }

    pub fn path(&self) -> String {
        format!("/{}", self.segments.join("/"))
    }

    /// The workloads that the request reaches, each with the port that it arrives on.
    pub fn hops(&self) -> Vec<(&'m RandomWorkload, Port)> {
        self.via.into_iter().chain([(self.target, self.port)]).collect()
    }

    /// One of the strings in a claim.
    pub fn claim(&self, pointer: &str, rng: &mut Rng) -> String {
        let value = match self.claims.pointer(pointer) {
            Some(Value::Array(items)) => rng.one(items),
            other => other.unwrap_or(&Value::Null),
        };
        value.as_str().map_or_else(|| value.to_string(), String::from)
    }
}

pub(super) fn claims(rng: &mut Rng) -> Value {
    let mut one_or_more = |words: &[&'static str]| match rng.several((1, 2), |rng| rng.pick(words))
    {
        single if single.len() == 1 && rng.chance(70) => json!(single[0]),
        list => json!(list),
    };
    let (audience, groups, roles) =
        (one_or_more(AUDIENCES), one_or_more(GROUPS), one_or_more(GROUPS));
    let mut claims = json!({
        "iss": if rng.chance(70) { ISSUERS[0] } else { rng.pick(ISSUERS) },
        "sub": rng.pick(SUBJECTS),
        "aud": audience,
        "azp": rng.pick(AUDIENCES),
        "groups": groups,
        "scope": rng.pick(&["read write", "read", " read  all "]),
        "realm": {"roles": roles},
        "realm.roles": rng.pick(GROUPS),
        "level": rng.one(&[json!(3), json!("3"), json!(true), json!(""), json!(1.5)]),
    });
    if let Some(claims) = claims.as_object_mut() {
        claims.retain(|name, _| name == "iss" || rng.chance(90));
    }
    claims
}
