//! What the requests to one workload cannot show of its rules.

use crate::analysis::hosts::is_host;
use crate::analysis::{
    Gap, MeshVersion, ProxyRule, Query, RequestSpace, RuleChoice, WorkloadPair, ambient, search,
};
use crate::input::objects::{Attribute, MtlsMode, ObjectName};
use crate::mesh::{Cause, Condition, Workload, WorkloadKind};
use crate::predict::{ValueMatcher, rbac};

/// `is_in_question` picks the rules whose effect the change may alter.
pub(in crate::analysis) fn gaps(
    space: &RequestSpace,
    gateways: &[WorkloadPair],
    is_in_question: impl Fn(&ProxyRule) -> bool,
) -> Vec<Gap> {
    let unsupported =
        space.versions.iter().flat_map(|version| unsupported_objects(version, space.to));
    let mut gaps: Vec<_> =
        unsupported.map(|name| Gap::UnsupportedObject(name.in_words().into())).collect();
    for workload in space.targets() {
        gaps.extend(
            workload.unsupported.as_deref().map(|why| Gap::UnsupportedWorkload(why.into())),
        );
        gaps.extend(workload.filters.as_ref().map(|_| Gap::FiltersFromFile));
    }
    for version in space.versions {
        let Some(workload) = version.workload(space.to) else { continue };
        gaps.extend(
            ambient::has_uncalled_waypoint(version.mesh, workload).then_some(Gap::SecondWaypoint),
        );
        gaps.extend(
            version.mesh.is_routed_by_a_waypoint(workload).then_some(Gap::RoutedByWaypoint),
        );
    }
    let enforced = || space.table.rules.iter().filter(|listed| listed.is_enforced());
    for ProxyRule { rule, .. } in enforced().filter(|listed| is_in_question(listed)) {
        if space.targets().any(|workload| guards_a_port_in_no_service(space, workload, rule)) {
            gaps.push(Gap::IdentityOutsideServices);
        }
        let mut attributes = rule.written.constraints().map(|constraint| &constraint.attribute);
        if attributes.any(|attribute| matches!(attribute, Attribute::Experimental { .. })) {
            gaps.push(Gap::ExperimentalCondition);
        }
    }

    let reads_identity = enforced().any(|listed| listed.rule.written.reads_identity());
    let needs_mtls_and_host = |workload: &Workload| {
        let mut ports = workload.ports.iter().filter(|port| port.protocol.is_http());
        workload.kind == WorkloadKind::Sidecar
            && ports.any(|port| match workload.mtls.on(port.target_port) {
                MtlsMode::Strict => true,
                MtlsMode::Permissive => reads_identity,
                MtlsMode::Disable => false,
            })
    };
    let is_untried = |ProxyRule { rule, .. }: &ProxyRule| {
        names_a_foreign_host(space, rule)
            && !gateways.iter().any(|via| is_met_through(space, *via, rule))
    };
    if space.targets().any(needs_mtls_and_host) && enforced().any(is_untried) {
        gaps.push(Gap::ForeignHost);
    }
    gaps
}

/// What is not modelled at a gateway, or at the workload behind it.
pub(in crate::analysis) fn of_both_hops(space: &RequestSpace) -> Vec<Gap> {
    let in_version =
        |version| [space.gateway, space.to].map(|hop| unsupported_objects(version, hop));
    let names = space.versions.iter().flat_map(in_version).flatten();
    let mut gaps: Vec<_> =
        names.map(|name| Gap::UnsupportedObject(name.in_words().into())).collect();
    let from_file = space.table.proxies.iter().any(|proxy| proxy.workload.filters.is_some());
    gaps.extend(from_file.then_some(Gap::FiltersFromFile));
    gaps
}

/// What is not modelled and may let in, at the workload, what the prediction stops. Whatever can
/// only block, or runs after authorization, treats a request alike before and after.
fn unsupported_objects(version: &MeshVersion, to: WorkloadPair) -> Vec<ObjectName> {
    let with_waypoints =
        |id| version.mesh.waypoints_in_front_of(id).map(|waypoint| waypoint.id).chain([id]);
    let reaching = to[version.index]
        .into_iter()
        .flat_map(with_waypoints)
        .flat_map(|id| version.mesh.unsupported.of_workload(id));
    let deciding = reaching.filter(|found| {
        found.traffic.inbound
            && (matches!(found.condition, Condition::Any | Condition::DiffersIn(_))
                || matches!(found.cause, Cause::Ambient(_)))
    });
    deciding.map(|found| found.name.clone()).collect()
}

/// Whether the rule asks for an identity where no caller in the input would show one. A rule for a
/// whole namespace is not meant for its mere clients, unless no Service is there to tell.
fn guards_a_port_in_no_service(
    space: &RequestSpace,
    workload: &Workload,
    rule: &rbac::Rule,
) -> bool {
    let is_served = |number| workload.ports.iter().any(|port| port.target_port == number);
    let is_meant = || {
        let mut all = space.versions.iter().flat_map(|version| &version.mesh.workloads);
        !rule.policy.attachment.selector.is_empty() || all.all(|other| other.ports.is_empty())
    };
    let is_unserved = || {
        if workload.ports.is_empty() { is_meant() } else { !rule.written.ports().all(is_served) }
    };
    let is_own = rule.policy.attachment.targets.is_empty();
    matches!(workload.kind, WorkloadKind::Sidecar | WorkloadKind::Ambient)
        && is_own
        && rule.written.reads_identity()
        && is_unserved()
}

/// Whether the rule names a Host for which a caller's sidecar starts no mTLS to the workload.
fn names_a_foreign_host(space: &RequestSpace, rule: &rbac::Rule) -> bool {
    let on_host = rule.constraints().filter(|matcher| is_host(&matcher.constraint.attribute));
    on_host.flat_map(|matcher| matcher.matchers()).any(|value| match value {
        ValueMatcher::Host(pattern) | ValueMatcher::Header(_, pattern) => {
            space.hosts.foreign.iter().any(|host| pattern.matches(host))
        }
        _ => false,
    })
}

/// Whether some request through the gateway matches the rule, if no other rule stops it.
fn is_met_through(space: &RequestSpace, via: WorkloadPair, rule: &rbac::Rule) -> bool {
    let rules = [rule.written];
    let through = search(space.versions, Query { via, rules: Some(&rules), ..Query::to(space.to) });
    let behind = through.rules(|listed| through.table.is_at(listed, space.to));
    let choice = RuleChoice { among: &behind, needs: Some(&behind) };
    let mut connections = through.ports().into_iter().flat_map(|port| through.connections(port));
    connections.any(|connection| !through.witnesses_on(&connection, &choice).is_empty())
}
