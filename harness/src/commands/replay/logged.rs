//! What one entry of a log says of its request, in the terms of the mesh.

use std::net::{IpAddr, SocketAddr};

use super::pods::Pods;
use super::reads::Reads;
use crate::analysis::KnownToken;
use crate::input::access_log::{Entry, Field};
use crate::input::case::{check_header_value, check_host, check_method, check_path, check_sni};
use crate::input::load::Input;
use crate::mesh::{Mesh, Port, Workload, WorkloadKind};
use crate::model::{AuthorizerReply, Protocol, Text, Verdict, WorkloadId};

/// A request as one proxy logged it, less all that nothing in the mesh reads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Logged {
    pub place: Place,
    pub source: Source,
    pub http: Option<Http>,
    /// Only at a gateway.
    pub server_name: Option<Text>,
    pub decision: Decision,
}

/// Where the request was logged, and where it was going.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// At one of these workloads, each with the container port.
    Server(Vec<(WorkloadId, u16)>),
    /// At a gateway's container port, and bound for one of these.
    Gateway { at: (WorkloadId, u16), onward: Vec<(WorkloadId, u16)>, ends_there: bool },
    /// At nothing in the input. It has what the log calls the server.
    Unknown(Text),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Source {
    /// A principal.
    pub peer: Option<Text>,
    pub is_mtls: bool,
    /// The connection's own address, unless `X-Forwarded-For` hides it.
    pub ip: Option<IpAddr>,
    pub is_forwarded: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Http {
    pub protocol: Protocol,
    pub method: Text,
    pub path: Text,
    pub query: Option<Text>,
    pub host: Option<Text>,
    pub user_agent: Option<Text>,
    pub forwarded_for: Option<Text>,
}

/// What the proxy did, and what that shows of the request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Decision {
    pub verdict: Verdict,
    pub token: KnownToken,
    pub authorizer: Option<AuthorizerReply>,
}

/// Why an entry is not replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Skip {
    NoEntry,
    Outbound,
    NoDecision,
    Unreadable,
}

pub(super) struct Reader<'m> {
    pub mesh: &'m Mesh,
    pub pods: Pods<'m>,
    pub reads: Reads,
}

impl<'m> Reader<'m> {
    pub fn new(input: &Input, mesh: &'m Mesh) -> Self {
        Self { mesh, pods: Pods::new(mesh), reads: Reads::of(input, mesh) }
    }

    /// Also learns the address of the pod that wrote the entry.
    pub fn read(&mut self, entry: &Entry) -> Result<Logged, Skip> {
        let cluster = entry.cluster.as_deref().unwrap_or_default();
        let mut owners = entry.pod.map(|pod| self.pods.named(pod).to_vec()).unwrap_or_default();
        let at_local = entry.local.and_then(|local| self.pods.at(local.ip()));
        let gateway = self.gateway(entry, &owners, at_local);
        let is_outbound = gateway.is_none()
            && !cluster.to_ascii_lowercase().starts_with("inbound")
            && !cluster.is_empty();
        let own = if is_outbound {
            entry.upstream_local
        } else {
            entry.local.filter(|_| gateway.is_some() || cluster.starts_with("inbound|"))
        };
        if let Some(own) = own.filter(|_| entry.pod.is_some()) {
            let known = self.pods.at(own.ip()).filter(|id| owners.contains(id));
            self.pods
                .learn(own.ip(), known.or(owners.first().copied().filter(|_| owners.len() == 1)));
        }
        if is_outbound && !is_of_a_gateway(entry) {
            return Err(Skip::Outbound);
        }
        let decision = decision(entry).ok_or(Skip::NoDecision)?;

        let place = match gateway {
            Some(at) => {
                let mut onward = service(cluster, '|')
                    .map(|(host, port)| self.behind(host, port))
                    .unwrap_or_default();
                keep_if_among(
                    &mut onward,
                    entry.upstream.and_then(|upstream| self.pods.at(upstream.ip())).as_slice(),
                );
                // What the server behind it answers may be that server's own denial.
                let decides = |(id, _): &(WorkloadId, u16)| {
                    !matches!(self.mesh[*id].kind, WorkloadKind::Unmeshed | WorkloadKind::External)
                };
                let ends_there = decision.verdict == Verdict::Allow
                    && matches!(entry.status, 0 | 401 | 403 | 503)
                    && onward.iter().any(decides);
                match onward.is_empty() && decision.verdict == Verdict::Allow {
                    true => Place::Unknown(cluster.rsplit('|').next().unwrap_or_default().into()),
                    false => Place::Gateway { at, onward, ends_there },
                }
            }
            // A server's sidecar has one route for everything.
            None if matches!(decision.verdict, Verdict::NoRoute | Verdict::Answered) => {
                return Err(Skip::Outbound);
            }
            None if is_outbound => Place::Unknown(entry.pod.unwrap_or("a gateway").into()),
            None => {
                owners.retain(|id| at_local.is_none_or(|own| own == *id));
                self.server(entry, if entry.pod.is_none() { at_local.as_slice() } else { &owners })
            }
        };
        let http = self.http(entry, gateway.is_some())?;
        let server_name = entry
            .server_name
            .as_deref()
            .filter(|_| gateway.is_some())
            .and_then(|name| check_sni(name).ok());
        Ok(Logged {
            source: self.source(entry, gateway.is_some()),
            place,
            http,
            server_name,
            decision,
        })
    }

    fn gateway(
        &self,
        entry: &Entry,
        owners: &[WorkloadId],
        at_local: Option<WorkloadId>,
    ) -> Option<(WorkloadId, u16)> {
        let port = entry.local?.port();
        let listens = |workload: &&Workload| {
            workload.kind == WorkloadKind::Gateway && workload.port_leading_to(port).is_some()
        };
        let candidates: Vec<_> = match (at_local, entry.pod) {
            (Some(id), _) => vec![&self.mesh[id]],
            (None, Some(_)) => owners.iter().map(|id| &self.mesh[*id]).collect(),
            (None, None) if is_of_a_gateway(entry) => self.mesh.workloads.iter().collect(),
            (None, None) => Vec::new(),
        };
        match candidates.into_iter().filter(listens).collect::<Vec<_>>()[..] {
            [only] => Some((only.id, port)),
            _ => None,
        }
    }

    /// The workloads behind a Service's port, each with its container port.
    fn behind(&self, host: &str, port: u16) -> Vec<(WorkloadId, u16)> {
        let services = self.mesh.registry.named(host).filter(|service| service.port == port);
        services
            .flat_map(|service| &service.endpoints)
            .map(|pod| (pod.workload, pod.port))
            .collect()
    }

    /// By the pod that wrote the entry, else by the Service that the caller's sidecar asked for,
    /// else by the Host.
    fn server(&self, entry: &Entry, owners: &[WorkloadId]) -> Place {
        let of_waypoint = entry
            .cluster
            .as_deref()
            .filter(|cluster| cluster.starts_with("inbound-vip"))
            .and_then(|cluster| service(cluster, '|'));
        let asked = of_waypoint.or_else(|| service(entry.server_name.as_deref()?, '_'));
        let port = entry.local.map(|local| local.port());
        let by_host = || {
            let (host, port) = (entry.authority.as_deref()?, port?);
            let has = |workload: &&Workload| {
                workload
                    .ports
                    .iter()
                    .any(|own: &Port| own.target_port == port && own.named_by(host).is_some())
            };
            Some(
                self.mesh
                    .workloads
                    .iter()
                    .filter(has)
                    .map(|workload| (workload.id, port))
                    .collect::<Vec<_>>(),
            )
        };
        let mut servers = match asked {
            Some((host, port)) => self.behind(host, port),
            None if owners.is_empty() && entry.pod.is_none() => by_host().unwrap_or_default(),
            None => owners.iter().copied().filter_map(|id| Some((id, port?))).collect(),
        };
        keep_if_among(&mut servers, owners);
        let name = || match asked {
            Some((host, port)) => format!("{host}:{port}"),
            None => entry
                .pod
                .map(String::from)
                .or(entry.local.as_ref().map(SocketAddr::to_string))
                .unwrap_or_default(),
        };
        if servers.is_empty() { Place::Unknown(name().into()) } else { Place::Server(servers) }
    }

    fn source(&self, entry: &Entry, is_at_gateway: bool) -> Source {
        let peer =
            entry.peer.as_deref().and_then(|uri| uri.strip_prefix("spiffe://")).map(Text::from);
        let starts = |field: &Field, start: &str| {
            field.as_deref().is_some_and(|text| text.starts_with(start))
        };
        let is_mtls = peer.is_some()
            || starts(&entry.server_name, "outbound_.")
            || starts(&entry.cluster, "inbound-vip");
        // A gateway adds its caller's address to the header.
        let added = || {
            entry
                .forwarded_for
                .as_deref()
                .filter(|_| is_at_gateway)?
                .rsplit(',')
                .next()?
                .trim()
                .parse()
                .ok()
        };
        let ip = entry
            .remote
            .filter(|remote| remote.port() != 0)
            .map(|remote| remote.ip())
            .or_else(added);
        let matters = |ip: &IpAddr| {
            self.reads.addresses || is_mtls && peer.is_none() || self.pods.at(*ip).is_some()
        };
        Source {
            ip: ip.filter(matters),
            peer,
            is_mtls,
            is_forwarded: entry.forwarded_for.is_some() && !is_at_gateway,
        }
    }

    fn http(&self, entry: &Entry, is_at_gateway: bool) -> Result<Option<Http>, Skip> {
        let (Some(method), Some(target)) = (&entry.method, &entry.path) else {
            return if entry.protocol.is_none() { Ok(None) } else { Err(Skip::NoDecision) };
        };
        let (path, query) =
            target.split_once('?').map_or((&**target, None), |(path, query)| (path, Some(query)));
        let sent_on = entry.forwarded_for.as_deref().filter(|_| self.reads.addresses);
        let forwarded_for = sent_on.and_then(|list| {
            if is_at_gateway { Some(list.rsplit_once(',')?.0) } else { Some(list) }
        });
        let header = |value: Option<&str>| value.map(check_header_value).transpose();
        let http = || -> Result<_, String> {
            Ok(Http {
                protocol: if entry.protocol.as_deref() == Some("HTTP/2") {
                    Protocol::Http2
                } else {
                    Protocol::Http1
                },
                method: check_method(method)?,
                path: check_path(path)?,
                query: header(query.and_then(|query| self.reads.of_query(query)).as_deref())?,
                host: entry.authority.as_deref().map(check_host).transpose()?,
                user_agent: header(entry.user_agent.as_deref().filter(|_| self.reads.user_agent))?,
                forwarded_for: header(forwarded_for)?,
            })
        };
        http().map(Some).map_err(|_| Skip::Unreadable)
    }
}

/// Of the proxies that route to an outbound cluster, only a gateway authorizes, or sends on from the
/// address that was dialled.
fn is_of_a_gateway(entry: &Entry) -> bool {
    let sends_on =
        entry.local.zip(entry.upstream_local).is_some_and(|(local, own)| local.ip() == own.ip());
    let denies = || {
        decision(entry)
            .is_some_and(|decision| matches!(decision.verdict, Verdict::Deny | Verdict::BadToken))
    };
    entry.cluster.as_deref().is_some_and(|cluster| cluster.starts_with("outbound"))
        && (sends_on || denies())
}

/// Keeps the servers that are among `known`, if any is.
fn keep_if_among(servers: &mut Vec<(WorkloadId, u16)>, known: &[WorkloadId]) {
    if servers.iter().any(|(id, _)| known.contains(id)) {
        servers.retain(|(id, _)| known.contains(id));
    }
}

/// The host and port of `outbound|80|SUBSET|HOST`, or with `_` of `outbound_.80_.SUBSET_.HOST`.
fn service(name: &str, separator: char) -> Option<(&str, u16)> {
    let mut parts = name.splitn(4, separator).map(|part| part.trim_start_matches('.'));
    let (port, host) = (parts.nth(1)?.parse().ok()?, parts.nth(1)?);
    Some((host.split(['#', ';']).next()?, port))
}

/// `None` if the request ended before the proxy decided, or was too malformed to replay.
fn decision(entry: &Entry) -> Option<Decision> {
    let details = entry
        .termination
        .as_deref()
        .filter(|text| text.starts_with("rbac"))
        .or(entry.details.as_deref())
        .unwrap_or_default();
    let is = |start: &str| details.starts_with(start);
    let (verdict, token, authorizer) = match () {
        () if is("rbac_access_denied") => (Verdict::Deny, KnownToken::ValidOrNone, None),
        () if is("ext_authz_denied") => {
            (Verdict::Deny, KnownToken::Nothing, Some(AuthorizerReply::Deny))
        }
        () if is("ext_authz_error") => {
            (Verdict::Deny, KnownToken::Nothing, Some(AuthorizerReply::Down))
        }
        () if is("jwt_authn_access_denied{Jwt_is_expired") => {
            (Verdict::BadToken, KnownToken::Expired, None)
        }
        () if is("jwt_authn_access_denied") => (Verdict::BadToken, KnownToken::Rejected, None),
        () if is("direct_response") && entry.cluster.is_none() || is("cors_response") => {
            (Verdict::Answered, KnownToken::ValidOrNone, None)
        }
        () if is("route_not_found") || is("cluster_not_found") => {
            (Verdict::NoRoute, KnownToken::ValidOrNone, None)
        }
        () if is("filter_chain_not_found") => (Verdict::Refused, KnownToken::Nothing, None),
        () if entry.has_upstream || is("no_healthy_upstream") => {
            (Verdict::Allow, KnownToken::ValidOrNone, None)
        }
        () => return None,
    };
    Some(Decision { verdict, token, authorizer })
}
