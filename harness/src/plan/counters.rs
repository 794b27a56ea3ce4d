//! The lines under `stats`.

use std::collections::BTreeSet;

use super::Messages;
use crate::input::case::ExpectedCounter;
use crate::mesh::{Mesh, Workload, WorkloadKind};
use crate::model::source::{Diagnostic, Diagnostics, Spanned};
use crate::model::{Counters, WorkloadId};

const ENFORCED: [&str; 2] = ["allowed", "denied"];
const SHADOW: [&str; 2] = ["shadow_allowed", "shadow_denied"];
const SHADOW_PREFIXES: [&str; 4] =
    ["istio_dry_run_allow_.", "istio_dry_run_deny_.", "istio_ext_authz_.", ""];

pub(super) fn resolve(mesh: &Mesh, lines: &[ExpectedCounter]) -> Result<Counters, Diagnostics> {
    let mut messages = Messages::default();
    let mut counters = Counters::new();
    for line in lines {
        let Some(workload) = messages.keep(owner(mesh, line)) else { continue };
        if counters.insert((workload, line.name.value.clone()), line.total).is_some() {
            let message =
                format!("`{}` is listed twice for `{}`", *line.name, mesh[workload].short_name);
            messages.errors.push(Diagnostic::at(&line.name.span, message));
        }
    }
    // Every line of an unknown workload raises the same error.
    let place = |error: &Diagnostic| error.span.as_ref().map(|span| (span.line, span.column));
    messages.errors.dedup_by(|a, b| a.message == b.message && place(a) == place(b));
    messages.stop_on_error().map(|()| counters)
}

/// A missing counter reads as zero, so a misspelt name would satisfy an expected 0.
fn owner(mesh: &Mesh, line: &ExpectedCounter) -> Result<WorkloadId, Diagnostic> {
    let written =
        Spanned { value: line.workload.as_str().into(), span: line.workload.span.clone() };
    let workload = &mesh[mesh.resolve(&written)?];
    let (owner, name) = (&workload.short_name, line.name.as_str());
    if matches!(
        workload.kind,
        WorkloadKind::Unmeshed | WorkloadKind::External | WorkloadKind::Ambient
    ) || workload.unsupported.is_some()
    {
        let reason =
            workload.unsupported.clone().unwrap_or_else(|| format!("it is {}", workload.kind));
        return Err(Diagnostic::at(
            &written.span,
            format!("`{owner}` has no RBAC counters: {reason}"),
        ));
    }
    let possible = possible_names(mesh, workload);
    if possible.contains(name) || (workload.filters.is_some() && looks_like_rbac(name)) {
        return Ok(workload.id);
    }
    let error = Diagnostic::at(&line.name.span, format!("`{owner}` can have no counter `{name}`"));
    Err(match possible.iter().min_by_key(|other| strsim::levenshtein(name, other)) {
        Some(closest) => error.help(format!("did you mean `{closest}`?")),
        None => error,
    })
}

fn looks_like_rbac(name: &str) -> bool {
    name.contains("rbac.") && ENFORCED.iter().chain(&SHADOW).any(|ending| name.ends_with(ending))
}

fn possible_names(mesh: &Mesh, workload: &Workload) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let of_services = mesh.waypoint_ports(workload).map(|port| format!("inbound_0.0.0.0_{port};"));
    let http = http_prefixes(workload)
        .into_iter()
        .chain(of_services)
        .map(|prefix| format!("http.{prefix}"));
    for scope in http.chain(["tcp".to_owned()]) {
        names.extend(ENFORCED.map(|ending| format!("{scope}.rbac.{ending}")));
        for prefix in SHADOW_PREFIXES {
            names.extend(SHADOW.map(|ending| format!("{scope}.rbac.{prefix}{ending}")));
        }
    }
    names
}

/// The `stat_prefix` of each HTTP connection manager; the semicolon is part of it.
fn http_prefixes(workload: &Workload) -> Vec<String> {
    if workload.kind == WorkloadKind::Gateway {
        let servers = workload
            .ports
            .iter()
            .flat_map(|port| port.servers.iter().map(move |server| (port, server)));
        return servers
            .map(|(port, server)| match &server.name {
                Some(name) if server.reads_http && server.tls.is_some() => name.clone(),
                _ => format!("outbound_0.0.0.0_{};", port.target_port),
            })
            .collect();
    }
    let ports = workload.inbound.keys().chain(workload.mtls.ports.keys());
    let own = ports.map(|port| format!("inbound_0.0.0.0_{port};"));
    own.chain(["InboundPassthroughCluster;".to_owned()]).collect()
}
