//! Where a real proxy would dial differently from the way that a matrix's probes are sent.

use super::Messages;
use super::callers::CallerRow;
use super::columns::Column;
use crate::mesh::{Mesh, WorkloadKind, exported};
use crate::model::Text;

/// States each as an assumption. `hosts` are those that the matrix names.
pub(super) fn note(
    mesh: &Mesh,
    (rows, columns): (&[CallerRow], &[Column]),
    hosts: &[Text],
    findings: &mut Messages,
) {
    let is_meshed = rows.iter().any(|row| row.caller.identity.is_some());
    for Column { to, via, direct, .. } in columns {
        let target = &mesh[to.workload];
        if *direct {
            if is_meshed && target.ports.iter().any(|it| it.target_port == to.port && it.headless) {
                findings.assume(
                    "`direct` sends plaintext, though a sidecar uses mTLS to a headless Service's pods",
                );
            }
            continue;
        }
        let Some(port) = target.port(to.port) else { continue };
        let names_the_service = |host: &Text| port.named_by(host).is_some();
        if let Some(via) = via {
            if !exported(&port.export_to, &target.namespace, &mesh[via.workload].namespace) {
                let (via, to) = (&via.name, &to.name);
                findings.assume(format!("{via} knows {to}, though `exportTo` hides it"));
            }
        } else if is_meshed
            && target.kind == WorkloadKind::Sidecar
            && !hosts.iter().all(names_the_service)
        {
            findings.assume(
                "a caller's sidecar has a route from each `host` to `to`; without one it would send plaintext",
            );
        }
    }
}
