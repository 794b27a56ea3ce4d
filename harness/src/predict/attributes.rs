//! What a proxy's filters can see of a request.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

use serde_json::{Map, Value};

use super::versions::{BehaviourChange, EnvoyBehaviour};
use crate::model::{HttpRequest, Identity, Text};

/// The attributes that rules are matched against.
#[derive(Clone, Debug)]
pub(crate) struct Attributes {
    /// From the certificate of a handshake that this proxy terminated.
    pub peer: Option<Identity>,
    pub source: IpAddr,
    /// Whether `ipBlocks` find no address, as in an Envoy behind a tunnel.
    pub hides_source: bool,
    /// The source address, or the one that the proxy takes from X-Forwarded-For.
    pub remote: IpAddr,
    pub destination: SocketAddr,
    /// In lower case; empty when there is none.
    pub sni: Text,
    /// Absent on a TCP chain.
    pub http: Option<HttpRequest>,
    /// The payload of a token that was verified.
    pub claims: Option<Map<String, Value>>,
    pub(super) scheme: &'static str,
    pub(super) behaviour: EnvoyBehaviour,
}

impl Attributes {
    /// The path without its query.
    pub fn path(&self) -> Option<&str> {
        self.http.as_ref()?.path.split(['?', '#']).next()
    }

    /// The values that a header condition is matched against; none if the header is absent.
    pub fn header(&self, name: &str) -> Vec<Cow<'_, str>> {
        let Some(http) = &self.http else { return Vec::new() };
        let pseudo = match name {
            ":authority" | "host" => &*http.host,
            ":method" => &*http.method,
            ":path" => &*http.path,
            ":scheme" => self.scheme,
            _ => {
                let values: Vec<_> = http.values(name).map(Cow::from).collect();
                let joined =
                    values.len() > 1 && !self.behaviour.has(BehaviourChange::HeadersOneByOne);
                return if joined { vec![values.join(",").into()] } else { values };
            }
        };
        vec![pseudo.into()]
    }

    /// The claim under `keys`, if a token was verified and has it.
    pub fn claim<K: AsRef<str>>(&self, keys: &[K]) -> Option<&Value> {
        let (first, rest) = keys.split_first()?;
        let top = self.claims.as_ref()?.get(first.as_ref())?;
        rest.iter().try_fold(top, |value, key| value.as_object()?.get(key.as_ref()))
    }
}
