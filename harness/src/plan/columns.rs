//! Where a matrix sends its requests: each combination of `to`, `via` and `direct`.

use super::targets::{self, Address, EVERYWHERE, NONE};
use super::{Messages, defaults};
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

    let mut columns = Vec::new();
    for name in &keys.to {
        let is_everywhere = &*name.value == EVERYWHERE;
        for &direct in directs {
            let found = if is_everywhere {
                targets::everywhere(mesh, direct, messages)
            } else {
                let target = Address::parse(mesh, name, EVERYWHERE)
                    .and_then(|address| address.target(direct));
                let Some(target) = messages.keep(target) else { break };
                vec![target]
            };
            for to in found {
                let protocol = defaults::protocol(mesh, &to, direct, has_http_keys);
                let host = defaults::host(mesh, &to, direct);
                for via in &gateways {
                    if via.as_ref().is_none_or(|via| via.workload != to.workload) {
                        let (to, via, host) = (to.clone(), via.clone(), host.clone());
                        columns.push(Column { to, via, direct, protocol, host });
                    } else if !is_everywhere {
                        let message =
                            format!("`{}` is both the target and the gateway", name.value);
                        let help = "to call the gateway itself, leave `via` out";
                        messages.errors.push(Diagnostic::at(&name.span, message).help(help));
                    }
                }
            }
        }
    }
    columns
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
    if gateways.iter().any(Option::is_some) {
        messages.assume(Note::new(Assumption::RouteForVia));
    }
    if gateways.is_empty() {
        gateways.push(None);
    }
    gateways
}
