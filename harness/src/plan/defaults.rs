//! What a request key is when it is left out.

use std::net::IpAddr;

use crate::input::objects::PortProtocol;
use crate::mesh::{Mesh, Workload, without_port};
use crate::model::{Caller, DEFAULT_CALLER_IP, Protocol, Target, TargetKind, Text};

pub(crate) const PATH: &str = "/";

/// `has_http_keys` is whether the entry has `method`, `path`, `host`, `headers` or `token`.
pub(crate) fn protocol(mesh: &Mesh, to: &Target, direct: bool, has_http_keys: bool) -> Protocol {
    let ends_tls = || {
        mesh[to.workload]
            .port(to.port)
            .into_iter()
            .flat_map(|port| &port.servers)
            .any(|server| server.reads_http)
    };
    match declared(&mesh[to.workload], to.port, direct) {
        PortProtocol::Http2 => Protocol::Http2,
        PortProtocol::Grpc => Protocol::Grpc,
        _ if has_http_keys || to.kind == TargetKind::Anywhere && ends_tls() => Protocol::Http1,
        PortProtocol::Http | PortProtocol::Auto => Protocol::Http1,
        PortProtocol::Tls | PortProtocol::Https => Protocol::Tls,
        PortProtocol::Tcp | PortProtocol::Udp => Protocol::Tcp,
    }
}

fn declared(workload: &Workload, number: u16, direct: bool) -> PortProtocol {
    let declared = if direct {
        let listed = || workload.port_leading_to(number);
        workload.inbound.get(&number).copied().or_else(|| Some(listed()?.protocol))
    } else {
        workload.port(number).map(|port| port.protocol)
    };
    declared.unwrap_or(PortProtocol::Auto)
}

pub(crate) fn method(protocol: Protocol) -> &'static str {
    if protocol == Protocol::Grpc { "POST" } else { "GET" }
}

/// The name of the Service that has the port. Where none has, the workload's own name stands in.
pub(crate) fn host(mesh: &Mesh, to: &Target, direct: bool) -> Text {
    if let TargetKind::Service { host, .. } = &to.kind {
        return host.clone();
    }
    let workload = &mesh[to.workload];
    let port = if direct { workload.port_leading_to(to.port) } else { workload.port(to.port) };
    port.map_or_else(|| workload.own_host(), |port| port.host.clone())
}

/// The server name that a client sends for a host: without its port and trailing dot, and none for
/// an IP address.
pub(crate) fn sni(host: &str) -> &str {
    let name = without_port(host);
    let is_address = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if is_address { "" } else { name.strip_suffix('.').unwrap_or(name) }
}

pub(crate) fn ip(mesh: &Mesh, caller: &Caller) -> IpAddr {
    caller.workload.and_then(|id| mesh[id].ip).unwrap_or(DEFAULT_CALLER_IP)
}
