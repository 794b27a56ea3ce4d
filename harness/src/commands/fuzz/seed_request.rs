//! One random request, from which both the rules and the other requests are derived.
//!
//! Independent random rules and requests would almost never match, and every verdict would be the
//! default.

use serde_json::{Value, json};

use super::callable::{Callable, Target, served_host};
use super::names::*;
use super::rng::Rng;
use crate::model::Identity;

pub(super) struct SeedRequest<'m> {
    pub target: Target<'m>,
    pub via: Option<Target<'m>>,
    /// A workload's name, or a principal.
    pub from: String,
    pub identity: Identity,
    pub ip: &'static str,
    pub method: &'static str,
    pub segments: Vec<&'static str>,
    pub host: String,
    pub header: (&'static str, &'static str),
    pub claims: Value,
}

impl<'m> SeedRequest<'m> {
    /// `addresses` are those that a caller may have.
    pub fn new(callable: &Callable<'m>, addresses: &[&'static str], rng: &mut Rng) -> Self {
        let target = rng.pick(&callable.targets);
        let via = callable.via(target, rng);
        let (from, identity) = if rng.chance(50) {
            let caller = rng.one(&callable.callers);
            (caller.short_name.to_string(), caller.identity.clone())
        } else {
            let own = callable.mesh.config.trust_domain.as_str();
            let identity = Identity {
                trust_domain: if rng.chance(80) { own } else { rng.pick(DOMAINS) }.into(),
                namespace: rng.pick(NAMESPACES).into(),
                account: rng.pick(ACCOUNTS).into(),
            };
            (identity.to_string(), identity)
        };
        let served = served_host(via.unwrap_or(target), rng).filter(|_| rng.chance(85));
        let usual = if rng.chance(50) { &target.1.host } else { rng.pick(HOSTS) };
        Self {
            target,
            via,
            from,
            identity,
            ip: rng.pick(addresses),
            method: rng.pick(METHODS),
            segments: rng.several((1, 3), |rng| rng.pick(SEGMENTS)),
            host: served.unwrap_or_else(|| usual.into()),
            header: match rng.chance(25) {
                true => rng.pick(PROXY_HEADERS),
                false => (rng.pick(HEADER_NAMES), rng.pick(HEADER_VALUES)),
            },
            claims: claims(rng),
        }
    }

    pub fn path(&self) -> String {
        format!("/{}", self.segments.join("/"))
    }

    /// The workloads that the request reaches, each with the port that it arrives on.
    pub fn hops(&self) -> Vec<Target<'m>> {
        self.via.into_iter().chain([self.target]).collect()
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
