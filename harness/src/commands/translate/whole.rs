//! `meshverdict translate --whole`.

use crate::commands::Failure;
use crate::commands::flags::IstiodFlags;
use crate::input::case::{Matrix, RequestKeys};
use crate::mesh::{Mesh, Workload, WorkloadKind};
use crate::model::source::{Diagnostic, Diagnostics, Span, Spanned};
use crate::model::{ProxyConfig, Text};
use crate::plan::{self, Plan, Room};
use crate::xds::istiod::Istiod;
use crate::xds::whole;

/// The config of the proxy that `to` names.
pub(super) fn config(mesh: &Mesh, to: &str, istiod: &IstiodFlags) -> Result<ProxyConfig, Failure> {
    let span = Span::of_argument("--to", to);
    let name = to.split_once(':').map_or(to, |parts| parts.0);
    let workload = &mesh[mesh.resolve(&Spanned { value: name.into(), span: span.clone() })?];
    if matches!(
        workload.kind,
        WorkloadKind::Unmeshed | WorkloadKind::External | WorkloadKind::Ambient
    ) {
        let message =
            format!("`{}` is {}, and so has no proxy", workload.short_name, workload.kind);
        return Err(Diagnostic::at(&span, message).help(workload.kind_reason).into());
    }
    if let (Some(spec), flags) = istiod.spec()? {
        return Ok(whole::from_istiod(&Istiod::start(&spec, flags)?, mesh, workload)?);
    }
    if workload.kind == WorkloadKind::Waypoint {
        let message = format!(
            "`{}` is a waypoint, whose whole config only a real istiod gives",
            workload.short_name
        );
        return Err(Diagnostic::at(&span, message).help("add `--istiod`").into());
    }
    let plan = calls_through(mesh, workload, span)?;
    let probes = Vec::from_iter(plan.probes.iter().map(|planned| &planned.probe));
    Ok(whole::translated(mesh, workload, &probes)?)
}

/// A call to each of the workload's ports, and one from it to every port of the mesh.
fn calls_through(mesh: &Mesh, workload: &Workload, span: Span) -> Result<Plan, Diagnostics> {
    let text = |value: &str| Spanned { value: Text::from(value), span: span.clone() };
    let ports_of = |pod: &Workload| -> Vec<_> {
        let callable = pod.ports.iter().filter(|port| port.unsupported.is_none());
        callable.map(|port| text(&format!("{}:{}", pod.short_name, port.number))).collect()
    };
    let callable = mesh.workloads.iter().filter(|pod| pod.unsupported.is_none());
    let outbound = (workload.kind == WorkloadKind::Sidecar)
        .then(|| (&*workload.short_name, callable.flat_map(ports_of).collect()));
    let matrix = |(from, to): (&str, Vec<_>)| Matrix {
        keys: RequestKeys { from: vec![text(from)], to, ..RequestKeys::default() },
        expect: None,
        except: Vec::new(),
        span: span.clone(),
    };
    let calls = [("unmeshed", ports_of(workload))].into_iter().chain(outbound);
    let requests: Vec<_> = calls.filter(|(_, to)| !to.is_empty()).map(matrix).collect();
    plan::expand_matrices(mesh, &[], &requests, Room::default())
}
