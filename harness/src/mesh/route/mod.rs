//! The way a probe takes: which proxies it crosses, and how each dials the next.
//!
//! A route holds configuration only. Whether a handshake succeeds or a request passes is for
//! `predict` to foretell and for Envoy to decide.

mod caller;
mod dial;
mod registry;
mod table;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

pub(crate) use caller::{is_rewritten, may_be_malformed};
pub(crate) use dial::without_port;
pub(crate) use registry::{covers, exported};
pub(crate) use table::Routes;

use super::builder::service_host;
use super::{Mesh, Port, Server, Workload, WorkloadKind};
use crate::input::objects::{MtlsMode, PortProtocol, ServerTls};
use crate::model::{
    AuthorizerReply, ClientCert, HttpRequest, JwtLocation, Probe, Protocol, Target, Text,
    WorkloadId,
};

const DEFAULT_V4: IpAddr = IpAddr::V4(Ipv4Addr::new(198, 51, 100, 10));
const DEFAULT_V6: IpAddr = IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0x10));

/// When a meshed caller's sidecar is a real Envoy listener.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Sidecars {
    /// Where it can decide the outcome.
    #[default]
    WhereNeeded,
    /// For every request that a healthy sidecar would pass on.
    Always,
}

/// Everything about a probe's journey but its source address and its HTTP request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Route {
    pub protocol: Protocol,
    /// The calling application's own TLS.
    pub app_tls: Option<AppTls>,
    /// Absent for a caller with no sidecar.
    pub sidecar: Option<Outbound>,
    /// The gateway of `via`, and how it dials the destination.
    pub gateway: Option<(Endpoint, UpstreamTls)>,
    pub destination: Endpoint,
    pub authorizer: AuthorizerReply,
}

/// TLS that the calling application does itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AppTls {
    pub sni: Text,
    /// Only towards a gateway that asks for one.
    pub client_cert: Option<ClientCert>,
}

/// The caller's sidecar.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Outbound {
    /// The caller, as `at` names it.
    pub name: Text,
    /// The probe dials as the sidecar would, and no listener stands for it.
    pub sidecar_skipped: bool,
    pub reads_http: bool,
    /// Absent when the sidecar knows no such destination.
    pub known: Option<VisibleService>,
    /// Whether unknown destinations go to `BlackHoleCluster`; if not, they pass as they are.
    pub registry_only: bool,
}

/// A destination in the caller's registry.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct VisibleService {
    /// The ServiceEntry host that the request's Host or SNI must match, if it goes by name.
    pub name: Option<String>,
    pub dial: UpstreamTls,
}

/// How a proxy connects to the next stop.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum UpstreamTls {
    Plain,
    /// Istio's mTLS. The server's certificate must name one of `accepts`, if there are any.
    Mesh {
        client_cert: Option<ClientCert>,
        sni: Text,
        accepts: Vec<String>,
    },
    /// Ordinary TLS, checked against public roots.
    Tls {
        client_cert: Option<ClientCert>,
        sni: Option<Text>,
    },
}

/// A workload that a request reaches.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Endpoint {
    pub workload: WorkloadId,
    /// With the container port.
    pub address: SocketAddr,
    pub front: InboundListener,
}

/// What answers at a stop.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum InboundListener {
    /// `catch_all` is for a port that has no chains of its own.
    Sidecar {
        mode: MtlsMode,
        protocol: PortProtocol,
        catch_all: bool,
    },
    Gateway(Server),
    /// The application itself.
    Bare {
        tls_only: bool,
    },
}

impl Route {
    /// Where the caller's connection lands first, beyond its own sidecar.
    pub fn first_stop(&self) -> &Endpoint {
        self.gateway.as_ref().map_or(&self.destination, |(stop, _)| stop)
    }
}

impl Mesh {
    /// The way that `probe` takes through this mesh.
    pub fn route(&self, probe: &Probe, sidecars: Sidecars) -> Route {
        let mut gateway = probe.via.as_ref().map(|via| self.stop(probe, via));
        let mut destination = self.stop(probe, &probe.to);
        let first = gateway.as_ref().unwrap_or(&destination);

        let port = self[probe.to.workload].port(probe.to.port).filter(|_| !probe.direct);
        let tls_port = port.is_some_and(|port| port.protocol.is_tls());
        let server = match &first.front {
            InboundListener::Gateway(server) => Some(server),
            _ => None,
        };
        // A gateway that terminates Istio's mTLS for itself has no application TLS behind it.
        let tls_ends_early = server.is_some_and(|server| {
            server.reads_http || (probe.via.is_none() && server.tls == Some(ServerTls::IstioMutual))
        });
        let end_to_end = probe.protocol == Protocol::Tls
            || (probe.protocol.is_http() && tls_port && !tls_ends_early);
        let mode = server.and_then(|server| server.tls);
        let asks_for_cert = matches!(mode, Some(ServerTls::Mutual | ServerTls::OptionalMutual));
        let to_gateway = asks_for_cert || mode == Some(ServerTls::Simple);

        let sidecar = self.outbound(probe, first, end_to_end, sidecars);
        let first_dial = sidecar.as_ref().and_then(|it| it.known.as_ref()).map(|it| &it.dial);
        if let Some(dial) = first_dial {
            self.follow(dial, gateway.as_mut().unwrap_or(&mut destination));
        }
        let originates = matches!(first_dial, Some(UpstreamTls::Tls { .. }));
        let app_tls = (end_to_end || (to_gateway && !originates)).then(|| AppTls {
            sni: probe.sni.clone(),
            client_cert: (probe.from.identity.as_ref())
                .filter(|_| asks_for_cert)
                .and_then(|identity| ClientCert::new(identity, probe.cert)),
        });

        let gateway = gateway.map(|stop| {
            let dial = self.onward(probe, &stop, &destination);
            self.follow(&dial, &mut destination);
            (stop, dial)
        });
        let known = sidecar.as_ref().is_some_and(|it| it.known.is_some());
        if gateway.is_some() || known {
            let namespace = match &gateway {
                Some((stop, _)) => &self[stop.workload].namespace,
                None => probe.from.identity.as_ref().map_or("", |it| &*it.namespace),
            };
            self.redirect(namespace, &mut destination);
        }
        let last_dial = gateway.as_ref().map(|(_, dial)| dial).or(first_dial);
        if let (InboundListener::Bare { tls_only }, Some(UpstreamTls::Tls { .. })) =
            (&mut destination.front, last_dial)
        {
            *tls_only = true;
        }
        Route {
            protocol: probe.protocol,
            app_tls,
            sidecar,
            gateway,
            destination,
            authorizer: probe.authorizer,
        }
    }

    fn stop(&self, probe: &Probe, target: &Target) -> Endpoint {
        let workload = &self[target.workload];
        let port = if probe.direct {
            workload.ports.iter().find(|port| port.target_port == target.port)
        } else {
            workload.port(target.port)
        };
        let number = port.map_or(target.port, |port| port.target_port);
        let server = port.and_then(|port| {
            let mut server = server_for(port, &probe.sni)?.clone();
            // A request that names no host stands for one to any host that the gateway serves.
            let destination = &self[probe.to.workload];
            let unnamed = destination.kind != WorkloadKind::External
                && probe.sni == service_host(&destination.name, &destination.namespace);
            if unnamed && !server.serves(&probe.sni) {
                server.hosts.push(probe.sni.to_string());
            }
            Some(server)
        });
        let front = match (workload.kind, server) {
            (WorkloadKind::Gateway, Some(server)) => InboundListener::Gateway(server),
            (WorkloadKind::Sidecar, _) => InboundListener::Sidecar {
                mode: workload.mtls.on(number),
                protocol: workload.inbound.get(&number).copied().unwrap_or(PortProtocol::Auto),
                catch_all: !workload.inbound.contains_key(&number)
                    && !workload.mtls.ports.contains_key(&number),
            },
            (kind, _) => InboundListener::Bare {
                tls_only: kind == WorkloadKind::External
                    && port.is_some_and(|it| it.protocol.is_tls()),
            },
        };
        let default = if probe.ip.is_ipv4() { DEFAULT_V4 } else { DEFAULT_V6 };
        let address = SocketAddr::new(workload.ip.unwrap_or(default), number);
        Endpoint { workload: workload.id, address, front }
    }

    /// A gateway picks its server by the outermost handshake, which may be that of a proxy.
    fn follow(&self, dial: &UpstreamTls, stop: &mut Endpoint) {
        let sni = match dial {
            UpstreamTls::Plain => return,
            UpstreamTls::Mesh { sni, .. } => sni,
            UpstreamTls::Tls { sni, .. } => sni.as_deref().unwrap_or_default(),
        };
        let mut ports =
            self[stop.workload].ports.iter().filter(|it| it.target_port == stop.address.port());
        if let InboundListener::Gateway(server) = &mut stop.front
            && let Some(fitting) =
                ports.find_map(|port| server_for(port, sni).filter(|it| it.serves(sni)))
        {
            *server = fitting.clone();
        }
    }

    /// A proxy in `namespace` dials an external host on its ServiceEntry's `targetPort`.
    fn redirect(&self, namespace: &str, stop: &mut Endpoint) {
        let host = &self[stop.workload];
        let registry = registry::SidecarScope { mesh: self, namespace, scope: None };
        let entry = registry.entry(&host.name, stop.address.port());
        if let Some(target) =
            entry.and_then(|it| it.port.target).filter(|_| host.kind == WorkloadKind::External)
        {
            stop.address.set_port(target);
            stop.front = InboundListener::Bare {
                tls_only: host.port(target).is_some_and(|it| it.protocol.is_tls()),
            };
        }
    }

    /// The request that leaves the probe, with `token` as the text of its token.
    pub fn message(&self, probe: &Probe, route: &Route, token: Option<&str>) -> HttpRequest {
        let mut message = HttpRequest::of(probe, self.jwt_location(probe).as_ref().zip(token));
        // The one thing that a sidecar adds to an ordinary request and the server would not.
        if route
            .sidecar
            .as_ref()
            .is_some_and(|sidecar| sidecar.sidecar_skipped && sidecar.reads_http)
        {
            message.add_if_absent("x-forwarded-proto", "http");
        }
        message
    }

    /// Where `probe` carries its token: the first place that a rule for its issuer names.
    pub fn jwt_location(&self, probe: &Probe) -> Option<JwtLocation> {
        let issuer = probe.token.as_ref()?.issuer().unwrap_or_default();
        let stops = probe.via.iter().chain([&probe.to]).map(|target| &self[target.workload]);
        let mut rules = stops.flat_map(|workload: &Workload| &workload.jwt_rules);
        let rule = rules.find(|rule| rule.issuer == issuer || rule.issuer.is_empty());
        let named = rule.and_then(|rule| {
            let header = rule.from_headers.first().map(|header| JwtLocation::Header {
                name: header.name.to_ascii_lowercase().into(),
                prefix: header.prefix.as_str().into(),
            });
            header
                .or_else(|| Some(JwtLocation::Param(rule.from_params.first()?.as_str().into())))
                .or_else(|| Some(JwtLocation::Cookie(rule.from_cookies.first()?.as_str().into())))
        });
        Some(named.unwrap_or_else(|| JwtLocation::Header {
            name: "authorization".into(),
            prefix: "Bearer ".into(),
        }))
    }
}

impl Server {
    /// Whether a handshake with that SNI finds this server's filter chain.
    pub fn serves(&self, sni: &str) -> bool {
        self.hosts.iter().any(|host| covers(host, sni))
    }
}

/// The server whose hosts fit the SNI best, or when none does, the first.
fn server_for<'a>(port: &'a Port, sni: &str) -> Option<&'a Server> {
    let fit = |server: &Server| {
        let hosts = server.hosts.iter().filter(|host| covers(host, sni));
        hosts.map(|host| registry::specificity(host)).max()
    };
    port.servers.iter().rev().max_by_key(|server| fit(server))
}
