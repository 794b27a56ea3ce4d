//! A request drawn from the values of a rule. It is a guess, which a prediction must bear out.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use serde_json::{Map, Value};

use super::context::{Chains, InboundPort};
use crate::input::case::{
    check_header_name, check_header_value, check_host, check_method, check_path, check_sni,
};
use crate::input::objects::{Attribute, Constraint, PortProtocol};
use crate::mesh::Mesh;
use crate::model::{
    AuthorizerReply, Caller, CertState, DEFAULT_CALLER_IP, Identity, Probe, Protocol, Text, Token,
    TokenState,
};
use crate::plan::target_of;

/// The name of a witness's token.
const TOKEN: &str = "witness";
const ANY_ISSUER: &str = "https://issuer.example.test";

/// A text that `value` matches, or would if all of its stars were wildcards.
pub(super) fn instance(attribute: &Attribute, value: &str) -> String {
    let text = value.replace("{**}", "x").replace("{*}", "x");
    let text = match (attribute, text.strip_prefix('*')) {
        (Attribute::Method, Some(_)) => "GET".into(),
        (Attribute::Path, Some(rest)) => format!("/x{rest}"),
        (Attribute::Host, _) => text.replace(":*", ":8080"),
        // The caller's parts are filled in later, each with its own default.
        (Attribute::Principal | Attribute::RequestPrincipal | Attribute::TrustDomain, _) => {
            return text;
        }
        _ => text,
    };
    text.replace('*', "x")
}

/// What is left out keeps its default.
#[derive(Clone, Default)]
pub(super) struct Sketch {
    domain: Option<String>,
    namespace: Option<String>,
    account: Option<String>,
    method: Option<String>,
    path: Option<String>,
    host: Option<String>,
    sni: Option<String>,
    ip: Option<IpAddr>,
    headers: BTreeMap<String, String>,
    request_principal: Option<String>,
    claims: Map<String, Value>,
}

/// Who calls when a sketch does not say.
#[derive(Clone, Copy)]
pub(super) enum Someone {
    Stranger,
    Neighbour,
    /// Whatever the sketch says.
    Unmeshed,
}

impl Sketch {
    /// Makes the request meet a constraint of a policy in namespace `home`.
    pub fn meet(&mut self, constraint: &Constraint, home: &str) {
        let attribute = &constraint.attribute;
        let excludes = |text: &str| constraint.not_values.iter().any(|it| **it == text);
        match (constraint.values.iter().find(|it| !excludes(it)), attribute) {
            (Some(value), _) => self.set(attribute, &instance(attribute, value), home),
            (None, Attribute::Method) if excludes(self.method.as_deref().unwrap_or("GET")) => {
                let methods = ["GET", "POST", "PUT", "DELETE", "PATCH", "OPTIONS"];
                self.method = methods.into_iter().find(|it| !excludes(it)).map(String::from);
            }
            (None, Attribute::Path) if self.path.is_none() && excludes("/") => {
                self.path = Some("/other".into());
            }
            _ => {}
        }
    }

    pub fn set(&mut self, attribute: &Attribute, text: &str, home: &str) {
        let owned = Some(text.to_owned());
        match attribute {
            Attribute::Principal => self.set_principal(text),
            Attribute::Namespace => self.namespace = owned,
            Attribute::TrustDomain => self.domain = owned.filter(|it| !it.contains('*')),
            Attribute::ServiceAccount => {
                let (namespace, account) = text.split_once('/').unwrap_or((home, text));
                (self.namespace, self.account) = (Some(namespace.into()), Some(account.into()));
            }
            Attribute::SourceIp | Attribute::RemoteIp => {
                let host = text.parse::<IpNet>().ok().and_then(|it| it.hosts().next());
                self.ip = host.or(text.parse().ok());
            }
            Attribute::Host => self.host = owned,
            Attribute::Method => self.method = owned,
            Attribute::Path => self.path = owned,
            Attribute::Sni => self.sni = owned,
            Attribute::Header(name) if name.eq_ignore_ascii_case("host") => self.host = owned,
            Attribute::Header(name) => _ = self.headers.insert(name.to_lowercase(), text.into()),
            Attribute::RequestPrincipal => self.request_principal = owned,
            Attribute::Audiences => _ = self.claims.insert("aud".into(), text.into()),
            Attribute::Presenter => _ = self.claims.insert("azp".into(), text.into()),
            Attribute::Claim(keys) => {
                let nest =
                    |inner, key: &String| Value::Object(Map::from_iter([(key.clone(), inner)]));
                if let Value::Object(claim) = keys.iter().rev().fold(text.into(), nest) {
                    self.claims.extend(claim);
                }
            }
            _ => {}
        }
    }

    fn set_principal(&mut self, text: &str) {
        let text = text.strip_prefix("spiffe://").unwrap_or(text);
        let after = |mark: &str| {
            let part = text.split_once(mark)?.1.split('/').next()?;
            (part != "*").then(|| part.replace('*', "x"))
        };
        // `cluster.local` stands for the mesh's own trust domain.
        let domain =
            text.split('/').next().filter(|it| !it.contains('*') && *it != "cluster.local");
        self.domain = domain.map(String::from);
        self.namespace = after("/ns/").or(self.namespace.take());
        self.account = after("/sa/").or(self.account.take());
    }

    /// The request, unless a case file could not hold it. Over TCP if `tcp` or the listener says so.
    pub fn probe(&self, mesh: &Mesh, to: &InboundPort, from: Someone, tcp: bool) -> Option<Probe> {
        let InboundPort { workload, port, server, chains, .. } = to;
        let protocol = match (port.protocol, tcp || *chains == Chains::Tcp) {
            (declared, true) if declared.is_tls() => Protocol::Tls,
            (_, true) => Protocol::Tcp,
            (PortProtocol::Grpc, _) => Protocol::Grpc,
            (PortProtocol::Http2, _) => Protocol::Http2,
            _ => Protocol::Http1,
        };
        let blank = Self::default();
        let http = if protocol.is_http() { self } else { &blank };
        let own_host = format!("{}.{}.svc.cluster.local", workload.name, workload.namespace);
        let host = check_host(http.host.as_ref().unwrap_or(&own_host)).ok()?;
        // Among several TLS servers on a port, the name chooses.
        let chooser = server.filter(|it| it.tls.is_some() && port.servers.len() > 1);
        let chooser = chooser.and_then(|it| it.hosts.first()).map(|it| it.replace('*', "x"));
        let has_tls = server.is_some_and(|it| it.tls.is_some());
        let without_port = host.split_once(':').filter(|_| has_tls).map(|it| it.0.to_owned());
        let named = self.sni.clone().or(chooser).or(without_port);
        let usual_method = if protocol == Protocol::Grpc { "POST" } else { "GET" };
        let headers = http.headers.iter().map(|(name, value)| {
            Some((check_header_name(name).ok()?, check_header_value(value).ok()?))
        });
        let ip = self.ip.unwrap_or(DEFAULT_CALLER_IP);
        if workload.ip.is_some_and(|own| own.is_ipv4() != ip.is_ipv4()) {
            return None;
        }
        let probe = Probe {
            from: Arc::new(self.caller(mesh, &workload.namespace, from)?),
            to: target_of(workload, port.number),
            via: None,
            direct: false,
            protocol,
            method: check_method(http.method.as_deref().unwrap_or(usual_method)).ok()?,
            path: check_path(http.path.as_deref().unwrap_or("/")).ok()?,
            headers: headers.collect::<Option<_>>()?,
            token: http.token(to).map(Arc::new),
            ip,
            sni: named.map_or(Ok(host.clone()), |it| check_sni(&it)).ok()?,
            host,
            cert: CertState::Valid,
            authorizer: AuthorizerReply::Allow,
            call: Arc::default(),
        };
        Some(Probe { call: crate::plan::call(mesh, &probe).into(), ..probe })
    }

    fn caller(&self, mesh: &Mesh, home: &str, someone: Someone) -> Option<Caller> {
        let usual = match someone {
            Someone::Stranger => "stranger",
            Someone::Neighbour => home,
            Someone::Unmeshed => {
                return Some(Caller { name: "unmeshed".into(), identity: None, workload: None });
            }
        };
        let part = |stated: &Option<String>, usual: &str| {
            let text = stated.as_deref().unwrap_or(usual);
            let fits = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
            (!text.is_empty() && text.bytes().all(fits)).then(|| Text::from(text))
        };
        let identity = Identity {
            trust_domain: part(&self.domain, &mesh.config.trust_domain)?,
            namespace: part(&self.namespace, usual)?,
            account: part(&self.account, "default")?,
        };
        let name = if *identity.trust_domain == *mesh.config.trust_domain {
            format!("{}/{}", identity.namespace, identity.account)
        } else {
            identity.to_string()
        };
        Some(Caller { name: name.into(), identity: Some(identity), workload: None })
    }

    /// A token that the workload accepts, as far as the rule leaves that open.
    fn token(&self, to: &InboundPort) -> Option<Token> {
        if self.request_principal.is_none() && self.claims.is_empty() {
            return None;
        }
        let rules = &to.workload.jwt_rules;
        let issuers = || rules.iter().map(|rule| &*rule.issuer).filter(|it| !it.is_empty());
        let principal = self.request_principal.as_deref().unwrap_or("*");
        let (issuer, subject) = issuers()
            .find_map(|it| Some((it, principal.strip_prefix(it)?.strip_prefix('/')?)))
            .or(issuers().find(|it| *it == principal.trim_end_matches('*')).map(|it| (it, "*")))
            .or(principal.rsplit_once('/'))
            .unwrap_or(if principal.starts_with('*') {
                ("*", principal)
            } else {
                (principal, "*")
            });
        let issuer = if issuer == "*" { issuers().next().unwrap_or(ANY_ISSUER) } else { issuer };

        let mut claims = self.claims.clone();
        claims.entry("iss").or_insert_with(|| issuer.replace('*', "x").into());
        claims.entry("sub").or_insert_with(|| subject.replace('*', "x").into());
        let rule = rules.iter().find(|rule| claims["iss"] == *rule.issuer);
        if let Some(audience) = rule.and_then(|rule| rule.audiences.first()) {
            claims.entry("aud").or_insert_with(|| audience.clone().into());
        }
        // The rig sets the times, and a case may not.
        let has_times = ["exp", "nbf"].iter().any(|key| claims.contains_key(*key));
        (!has_times).then(|| Token { name: TOKEN.into(), claims, state: TokenState::Valid })
    }
}
