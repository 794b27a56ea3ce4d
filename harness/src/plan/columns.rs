//! Where a matrix sends its requests: each combination of `to`, `via` and `direct`.

use std::net::SocketAddr;

use super::targets::{self, Address, EVERYWHERE, NONE};
use super::{Messages, defaults, everywhere};
use crate::input::case::Matrix;
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, Spanned};
use crate::model::{Assumption, Note, Protocol, Target, Text};

/// One combination, with the defaults that follow from it.
pub(super) struct Column {
    pub to: Target,
    pub via: Option<Target>,
    pub direct: bool,
    pub protocol: Protocol,
    pub host: Text,
}

pub(super) fn columns(mesh: &Mesh, matrix: &Matrix, messages: &mut Messages) -> Vec<Column> {
    let keys = &matrix.keys;
    let gateways = gateways(mesh, matrix, messages);
    let directs = if keys.direct.is_empty() { &[false] } else { &keys.direct[..] };
    let has_http_keys = !(keys.method.is_empty()
        && keys.path.is_empty()
        && keys.host.is_empty()
        && keys.headers.is_empty()
        && keys.token.is_empty());

    let column = |to: &Target, via: Option<&Target>, direct| Column {
        to: to.clone(),
        via: via.cloned(),
        direct,
        protocol: defaults::protocol(mesh, to, direct, has_http_keys),
        host: defaults::host(mesh, to, direct),
    };

    let mut columns = Vec::new();
    if keys.to.is_empty() {
        columns.extend(
            gateways.iter().flatten().map(|via| column(&targets::anywhere(via), Some(via), false)),
        );
        if let Some(none) = keys.via.iter().find(|name| &*name.value == NONE) {
            let error = Diagnostic::at(&none.span, "a request with no `via` needs a `to`");
            messages.errors.push(error.help("add `to`, or write two entries"));
        }
    }
    for name in &keys.to {
        let is_everywhere = &*name.value == EVERYWHERE;
        for &direct in directs {
            let found = if is_everywhere {
                everywhere::listed_ports(mesh, direct)
            } else {
                let Some(target) = messages.keep(targets::target(mesh, name, direct)) else {
                    break;
                };
                vec![target]
            };
            for to in &found {
                for via in gateways.iter().map(Option::as_ref) {
                    if via.is_none_or(|via| via.workload != to.workload) {
                        columns.push(column(to, via, direct));
                    } else if !is_everywhere {
                        let message =
                            format!("`{}` is both the target and the gateway", name.value);
                        let help = "to call the gateway itself, leave `via` out";
                        messages.errors.push(Diagnostic::at(&name.span, message).help(help));
                    }
                }
            }
        }
        if !is_everywhere {
            continue;
        }
        everywhere::report_gaps(mesh, directs.contains(&false), &name.span, messages);
        // A gateway calls Services, and a written `direct: false` asks for nothing else.
        if gateways.contains(&None) && (keys.direct.is_empty() || keys.direct.contains(&true)) {
            for to in everywhere::unlisted_ports(mesh) {
                let usual = column(&to, None, true);
                columns.push(Column { host: pod_host(mesh, &to).unwrap_or(usual.host), ..usual });
            }
        }
    }
    columns
}

/// The pod's address as the Host, if a Service port has the number of this container port. With
/// the Service's name, a caller's sidecar would send the request to that Service port instead.
fn pod_host(mesh: &Mesh, to: &Target) -> Option<Text> {
    let mut services = mesh[to.workload].service_ports();
    services.any(|port| port.service_port == to.port).then(|| {
        SocketAddr::new(mesh.network[to.workload].visible_address(false), to.port)
            .to_string()
            .into()
    })
}

fn gateways(mesh: &Mesh, matrix: &Matrix, messages: &mut Messages) -> Vec<Option<Target>> {
    let keys = &matrix.keys;
    let gateway = |name: &Spanned<Text>| match &*name.value {
        NONE => Ok(None),
        _ if keys.direct.contains(&true) => {
            Err(Diagnostic::at(&name.span, "`via` cannot go with `direct`")
                .help("a gateway calls a Service, and `direct` dials a pod; write two entries"))
        }
        _ => Address::parse(mesh, name, NONE)?.gateway().map(Some),
    };
    let mut gateways: Vec<_> =
        keys.via.iter().filter_map(|name| messages.keep(gateway(name))).collect();
    if mesh.routes.are_assumed && gateways.iter().any(Option::is_some) {
        messages.assume(Note::new(Assumption::RouteForVia));
    }
    if gateways.is_empty() {
        gateways.push(None);
    }
    gateways
}
