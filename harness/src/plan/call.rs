//! What the calling application does to send a probe: the address that it dials, its own TLS, and
//! where it puts the token.

use std::net::SocketAddr;

use super::defaults;
use crate::input::objects::{ClientTls, ClientTlsMode, MtlsMode, PortProtocol, ServerTls};
use crate::mesh::{Mesh, Port, Server, Workload, WorkloadKind, without_port};
use crate::model::{
    ApplicationTls, Call, CertState, JwtLocation, Probe, Protocol, SidecarUse, Target, TargetKind,
    Text,
};

/// The value of [`Probe::call`] that follows from the probe's other fields.
pub(crate) fn call(mesh: &Mesh, probe: &Probe) -> Call {
    let dialled = probe.via.as_ref().unwrap_or(&probe.to);
    let (workload, port) = (&mesh[dialled.workload], service_port(mesh, probe, dialled));
    let address = port.map_or_else(
        || SocketAddr::new(workload.address(), dialled.port),
        |port| match mesh.is_ambient(&probe.from) {
            true => mesh.ambient_service_address(workload, port),
            false => mesh.service_address(workload, port),
        },
    );
    let destination = match probe.via {
        Some(_) => mesh[probe.to.workload].port(probe.to.port),
        None => port,
    };
    Call {
        address,
        service: destination.map(|port| (port.host.clone(), port.service_port)).unwrap_or_default(),
        tls: own_tls(mesh, probe, port),
        jwt_location: jwt_location(mesh, probe),
        sidecar: sidecar_use(mesh, probe, workload, port),
    }
}

/// The Service port that is dialled. The Host chooses among Services that share a container port.
fn service_port<'m>(mesh: &'m Mesh, probe: &Probe, dialled: &Target) -> Option<&'m Port> {
    let port = mesh[dialled.workload].port(dialled.port).filter(|_| !probe.direct)?;
    let host =
        if let TargetKind::Service { host, .. } = &dialled.kind { host } else { &probe.host };
    Some(port.named_by(host).unwrap_or(port))
}

/// The `tls` of the DestinationRule that the caller's sidecar applies to a Service it can see.
/// The outer `None` is for a caller that has no sidecar or cannot see the Service.
fn rule_tls<'m>(mesh: &'m Mesh, probe: &'m Probe, port: &Port) -> Option<Option<&'m ClientTls>> {
    let dialled = &mesh[probe.first_workload()];
    let scope = mesh.scope_of_caller(&probe.from, mesh.service_address(dialled, port))?;
    let service = mesh.registry.service_of(port).filter(|service| scope.sees(service))?;
    Some(scope.destination_rule(service).and_then(|rule| rule.tls_on(service.port)))
}

/// The application speaks TLS to a port that is declared to take it, and to a gateway's server
/// that has a certificate of its own, unless its sidecar originates that TLS for it.
fn own_tls(mesh: &Mesh, probe: &Probe, dialled: Option<&Port>) -> Option<ApplicationTls> {
    let server = dialled.and_then(|port| port.server_for(&probe.sni));
    let mode = server.and_then(|server| server.tls);
    let destination = mesh[probe.to.workload].port(probe.to.port).filter(|_| !probe.direct);
    // The application's TLS cannot pass a gateway that reads HTTP. Nor does it add TLS of its own
    // when the target is a gateway that terminates Istio's mTLS.
    let ends_at_gateway = server.is_some_and(|server| server.reads_http)
        || probe.first_workload() == probe.to.workload && mode == Some(ServerTls::IstioMutual);
    let end_to_end = probe.protocol == Protocol::Tls
        || probe.protocol.is_http()
            && destination.is_some_and(|port| port.protocol.is_tls())
            && !ends_at_gateway;

    let asks_for_cert = matches!(mode, Some(ServerTls::Mutual | ServerTls::OptionalMutual));
    let originated = || {
        let tls = dialled.and_then(|port| rule_tls(mesh, probe, port)).flatten();
        tls.is_some_and(|tls| matches!(tls.mode, ClientTlsMode::Simple | ClientTlsMode::Mutual))
    };
    let to_gateway = (asks_for_cert || mode == Some(ServerTls::Simple)) && !originated();
    (end_to_end || to_gateway).then(|| ApplicationTls {
        sni: server_name(mesh, probe, server),
        client_cert: probe.client_cert().filter(|_| asks_for_cert),
    })
}

/// The SNI. When the case names no host, it is one of the hosts that the gateway serves.
fn server_name(mesh: &Mesh, probe: &Probe, server: Option<&Server>) -> Text {
    let is_unnamed = || {
        mesh[probe.to.workload].kind != WorkloadKind::External
            && probe.sni == defaults::host(mesh, &probe.to, probe.direct)
    };
    let served = server.filter(|server| !server.serves(&probe.sni) && is_unnamed());
    let host = served.and_then(|server| server.hosts.first());
    host.map_or_else(|| probe.sni.clone(), |host| host.replace('*', "any").into())
}

/// The first place that a rule for the token's issuer names, at the gateway or else the server.
fn jwt_location(mesh: &Mesh, probe: &Probe) -> Option<JwtLocation> {
    let issuer = probe.token.as_ref()?.issuer().unwrap_or_default();
    let mut rules = mesh.on_the_way(probe.via.as_ref(), &probe.to).flat_map(|hop| &hop.jwt_rules);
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

fn sidecar_use(mesh: &Mesh, probe: &Probe, server: &Workload, port: Option<&Port>) -> SidecarUse {
    let Some(identity) = &probe.from.identity else { return SidecarUse::Required };
    if probe.via.is_some()
        || mesh.is_ambient(&probe.from)
        || mesh.proxies_tunnel_to(server)
        || mesh.waypoints_in_front_of(server.id).next().is_some()
    {
        return SidecarUse::Required;
    }
    if probe.headers.iter().any(|(name, _)| is_removed_by_sidecars(name)) {
        return SidecarUse::Required;
    }
    if probe.cert == CertState::Valid && mesh.trusts(identity) && !probe.may_be_malformed() {
        SidecarUse::Optional
    } else if port.is_some_and(|port| is_ordinary_call(mesh, probe, server, port)) {
        SidecarUse::Skipped
    } else {
        SidecarUse::Required
    }
}

/// Whether nothing about the call itself is under test: it goes to a Service that the caller
/// knows, by that Service's name, with the TLS that the server takes.
fn is_ordinary_call(mesh: &Mesh, probe: &Probe, server: &Workload, port: &Port) -> bool {
    let Some(tls) = rule_tls(mesh, probe, port) else { return false };
    let scope = mesh.scope_of_caller(&probe.from, mesh.service_address(server, port));
    let Some((scope, service)) = scope.zip(mesh.registry.service_of(port)) else { return false };
    if scope.has_routes_for(service)
        || !mesh.network[server.id].intercepted.contains(port.target_port)
            && server.kind == WorkloadKind::Sidecar
    {
        return false;
    }
    let has_rule = || scope.destination_rule(service).is_some();
    let has_sidecar = server.kind == WorkloadKind::Sidecar;
    let mode = server.mtls.on(port.target_port);
    let has_usual_tls = match tls {
        // The sidecar may send mTLS all the same.
        None if mode == MtlsMode::Disable && (port.headless || has_rule()) => false,
        None if !has_sidecar => !has_rule(),
        None => mode != MtlsMode::Strict || mesh.config.auto_mtls && server.has_istio_tls_mode(),
        Some(ClientTls { mode: ClientTlsMode::Disable, .. }) => mode == MtlsMode::Disable,
        Some(ClientTls {
            mode: ClientTlsMode::IstioMutual, sni: None, subject_alt_names, ..
        }) => has_sidecar && mode != MtlsMode::Disable && subject_alt_names.is_empty(),
        Some(_) => false,
    };
    let inbound = server.inbound.get(&port.target_port).copied().unwrap_or(PortProtocol::Auto);
    let fits_the_port = match port.protocol {
        // What a sidecar does not recognize as HTTP goes on as TCP, which changes the verdict.
        PortProtocol::Auto => !probe.has_odd_request_line(),
        protocol if protocol.is_http() => {
            probe.protocol.is_http() && (probe.has_odd_host() || names_the_service(probe, port))
        }
        _ => true,
    };
    has_usual_tls
        && fits_the_port
        && server.impostor.is_none()
        && (server.kind == WorkloadKind::Unmeshed || has_sidecar && inbound == port.protocol)
}

/// A Service's bare name counts only within its own namespace.
fn names_the_service(probe: &Probe, port: &Port) -> bool {
    let rest = port.host.strip_prefix(without_port(&probe.host));
    let home = probe.from.identity.as_ref().map_or("", |identity| &identity.namespace);
    let rest = rest.map(|rest| rest.strip_prefix(&format!(".{home}.")).map_or(rest, |_| ""));
    matches!(rest, Some("" | ".svc.cluster.local" | ".cluster.local"))
}

/// Whether a sidecar takes the header off a request on its way out.
pub(crate) fn is_removed_by_sidecars(header: &str) -> bool {
    header.starts_with("x-envoy-") || matches!(header, "x-forwarded-client-cert" | "referer")
}
