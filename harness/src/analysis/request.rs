//! A request in terms that hold before and after a change.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::CallerPair;
use super::tokens::TokenClass;
use crate::mesh::{Mesh, Workload};
use crate::model::{AuthorizerReply, Protocol, Text, Token, TokenState, WorkloadId};

/// One workload as each version of the mesh has it. A search has one version or two.
pub(crate) type WorkloadPair = [Option<WorkloadId>; 2];

/// Every workload, paired by namespace and name.
pub(crate) fn workload_pairs(meshes: &[&Mesh]) -> Vec<WorkloadPair> {
    let (mut pairs, mut places) = (Vec::<WorkloadPair>::new(), HashMap::new());
    for (side, mesh) in meshes.iter().enumerate() {
        for Workload { namespace, name, id, .. } in &mesh.workloads {
            let place = *places.entry((namespace, name)).or_insert_with(|| {
                pairs.push([None; 2]);
                pairs.len() - 1
            });
            pairs[place][side] = Some(*id);
        }
    }
    pairs
}

/// The port that a request is sent to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DestinationPort {
    pub number: u16,
    pub direct: bool,
    /// Whether it stands for all the container ports that nothing names.
    pub stands_for_the_rest: bool,
    /// The gateway's port, in a space that has a gateway.
    pub via: Option<u16>,
}

/// What is absent is left at its default, which each version of the mesh fills in for itself.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Request {
    pub from: Arc<CallerPair>,
    pub to: WorkloadPair,
    pub gateway: WorkloadPair,
    pub port: DestinationPort,
    pub protocol: Protocol,
    pub method: Option<Text>,
    pub path: Option<Text>,
    pub query: Option<Text>,
    pub host: Option<Text>,
    pub headers: Vec<(Text, Text)>,
    pub token: Option<Arc<Token>>,
    pub ip: Option<IpAddr>,
    pub sni: Option<Text>,
    pub authorizer: AuthorizerReply,
}

/// One value on one axis.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum AxisValue {
    Method(Option<Text>),
    Path(Option<Text>),
    Header(Text, Vec<Text>),
    Parameter(Text, Option<Text>),
    Address { ip: Option<IpAddr>, forwarded: Option<Text> },
    Claim(Vec<String>, Option<Value>),
}

/// Envoy's HTTP/1 parser knows a fixed list of methods, and its HTTP/2 one takes any.
pub(super) const USUAL_METHODS: [&str; 7] =
    ["GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS"];

pub(super) const FORWARDED_FOR: &str = "x-forwarded-for";

impl Request {
    /// With every other attribute at its default.
    pub(super) fn plain(
        from: Arc<CallerPair>,
        (to, gateway): (WorkloadPair, WorkloadPair),
        port: DestinationPort,
        protocol: Protocol,
    ) -> Self {
        let (method, path, query, host, headers, token, ip, sni) = Default::default();
        Self {
            from,
            to,
            gateway,
            port,
            protocol,
            method,
            path,
            query,
            host,
            headers,
            token,
            ip,
            sni,
            authorizer: AuthorizerReply::Allow,
        }
    }

    pub(super) fn with(&self, value: &AxisValue) -> Self {
        let mut request = self.clone();
        match value {
            AxisValue::Method(method) => {
                let is_rare = method.as_deref().is_some_and(|name| !USUAL_METHODS.contains(&name));
                if is_rare && request.protocol == Protocol::Http1 {
                    request.protocol = Protocol::Http2;
                }
                request.method.clone_from(method);
            }
            AxisValue::Path(path) => request.path.clone_from(path),
            AxisValue::Header(name, values) => request.set_header(name, values),
            AxisValue::Parameter(name, value) => {
                let pairs = self.query.iter().flat_map(|query| query.split('&'));
                let others = pairs.filter(|pair| pair.split('=').next() != Some(name));
                let own = value.as_ref().map(|value| format!("{name}={value}"));
                let query = Vec::from_iter(others.chain(own.as_deref())).join("&");
                request.query = (!query.is_empty()).then(|| query.into());
            }
            AxisValue::Address { ip, forwarded } => {
                request.ip = *ip;
                if request.protocol.is_http() {
                    request.set_header(FORWARDED_FOR, forwarded.as_slice());
                }
            }
            AxisValue::Claim(keys, value) => {
                if let Some(token) = &mut request.token {
                    set_claim(&mut Arc::make_mut(token).claims, keys, value.as_ref());
                }
            }
        }
        request
    }

    pub(super) fn with_token(&self, class: &TokenClass) -> Self {
        let (token, query) = (class.token.clone(), class.query.clone());
        let mut request = Self { token, query, ..self.clone() };
        request.headers.extend(class.header.clone());
        request
    }

    /// Keeps the headers sorted by name, as a case file gives them back.
    pub(super) fn set_header(&mut self, name: &str, values: &[Text]) {
        self.headers.retain(|(key, _)| &**key != name);
        self.headers.extend(values.iter().map(|value| (name.into(), value.clone())));
        self.headers.sort_by(|left, right| left.0.cmp(&right.0));
    }
}

fn set_claim(claims: &mut Map<String, Value>, keys: &[String], value: Option<&Value>) {
    match (keys, value) {
        ([], _) => {}
        ([key], Some(value)) => _ = claims.insert(key.clone(), value.clone()),
        ([key], None) => _ = claims.remove(key),
        ([key, rest @ ..], _) => {
            if value.is_some() && !claims.get(key).is_some_and(Value::is_object) {
                claims.insert(key.clone(), Map::new().into());
            }
            if let Some(Value::Object(inner)) = claims.get_mut(key) {
                set_claim(inner, rest, value);
            }
        }
    }
}

/// The distinct tokens of the requests that are shown, each under a name.
#[derive(Default)]
pub(crate) struct NamedTokens {
    pub tokens: Vec<Arc<Token>>,
    places: HashMap<(String, TokenState), usize>,
}

impl NamedTokens {
    pub fn named(&mut self, mut request: Request) -> Request {
        if let Some(token) = &mut request.token {
            let key = (Value::from(token.claims.clone()).to_string(), token.state);
            let place = *self.places.entry(key).or_insert_with(|| {
                let name = format!("token-{}", self.tokens.len() + 1).into();
                self.tokens.push(Arc::new(Token { name, ..Token::clone(token) }));
                self.tokens.len() - 1
            });
            *token = self.tokens[place].clone();
        }
        request
    }
}
