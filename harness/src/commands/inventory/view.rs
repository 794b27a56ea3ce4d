//! What was understood of a set of manifests, workload by workload.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde::Serialize;

use crate::input::load::Input;
use crate::input::objects::{
    Action, AuthorizationPolicy, Labels, MtlsMode, PolicyType, PortProtocol, ServerTls,
};
use crate::mesh::{Mesh, Port, Workload, WorkloadKind};
use crate::model::source::printable;
use crate::model::{Keyword, some_of};
use crate::predict::rbac;
use crate::report::json::FORMAT;
use crate::report::notes::{self, JsonNotes};
use crate::report::style::{QUIET, STRONG, count, paint};

/// It is the JSON document too.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Inventory<'m> {
    format: u32,
    /// By namespace and name.
    workloads: Vec<WorkloadEntry<'m>>,
    selects_nothing: Vec<UnattachedEntry<'m>>,
    #[serde(flatten)]
    notes: JsonNotes<'m>,
    skipped: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadEntry<'m> {
    name: &'m str,
    /// Absent for a host outside the cluster.
    namespace: Option<&'m str>,
    kind: WorkloadKind,
    why: &'m str,
    file: &'m str,
    line: u32,
    labels: &'m Labels,
    /// Absent without a proxy.
    identity: Option<String>,
    /// Absent on anything but a sidecar or an ambient pod.
    mtls: Option<MtlsMode>,
    /// The one for calls to the pod's own address.
    waypoint: Option<&'m str>,
    ports: Vec<PortEntry<'m>>,
    policies: Vec<PolicyEntry<'m>>,
    jwt_issuers: BTreeSet<&'m str>,
    network_policies: Vec<NetworkPolicyEntry<'m>>,
    unsupported: Option<&'m str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PortEntry<'m> {
    port: u16,
    target_port: u16,
    /// As the workload's own proxy takes it.
    protocol: PortProtocol,
    mtls: Option<MtlsMode>,
    /// The modes of a gateway's servers.
    tls: BTreeSet<ServerTls>,
    host: &'m str,
    /// The one for calls to the Service.
    waypoint: Option<&'m str>,
    unsupported: Option<&'m str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PolicyEntry<'m> {
    policy: &'m str,
    action: Action,
    dry_run: bool,
    provider: Option<&'m str>,
    rules: usize,
    /// It selects an ambient pod, and ztunnel does not get it.
    #[serde(rename = "inert", skip_serializing_if = "std::ops::Not::not")]
    is_inert: bool,
    file: &'m str,
    line: u32,
}

#[derive(Serialize)]
struct NetworkPolicyEntry<'m> {
    policy: &'m str,
    types: Vec<PolicyType>,
}

#[derive(Serialize)]
struct UnattachedEntry<'m> {
    kind: &'m str,
    policy: &'m str,
    file: &'m str,
    line: u32,
}

impl<'m> Inventory<'m> {
    pub fn new(mesh: &'m Mesh, input: &'m Input) -> Self {
        let mut workloads: Vec<_> =
            mesh.workloads.iter().map(|workload| WorkloadEntry::new(mesh, workload)).collect();
        workloads.sort_by_key(|entry| (entry.namespace.is_none(), entry.namespace, entry.name));
        let unattached =
            mesh.unattached_policies(input).into_iter().map(|policy| UnattachedEntry {
                kind: policy.kind,
                policy: &policy.meta.id,
                file: &policy.meta.span.file.name,
                line: policy.meta.span.line,
            });
        Self {
            format: FORMAT,
            workloads,
            selects_nothing: unattached.collect(),
            notes: mesh.notes.iter().collect(),
            skipped: input.skipped,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.workloads.is_empty() && self.selects_nothing.is_empty()
    }

    /// What selects nothing is named among what is ignored.
    pub fn text(&self) -> String {
        let mut text = String::new();
        self.workloads.iter().for_each(|workload| workload.write(&mut text));
        text += &notes::text(self.notes.assumptions.iter().chain(&self.notes.ignored).copied());
        let (workloads, skipped) = (self.workloads.len(), count(self.skipped, "document"));
        text + &format!(
            "{}; {skipped} skipped as empty or unrelated\n",
            count(workloads, "workload")
        )
    }
}

impl<'m> WorkloadEntry<'m> {
    fn new(mesh: &'m Mesh, workload: &'m Workload) -> Self {
        let network_policies =
            mesh.network_policies.of(workload).iter().map(|policy| NetworkPolicyEntry {
                policy: &policy.meta.id,
                types: PolicyType::ALL.iter().copied().filter(|of| policy.has_type(*of)).collect(),
            });
        Self {
            name: &workload.name,
            namespace: (workload.kind != WorkloadKind::External).then_some(&workload.namespace),
            kind: workload.kind,
            why: workload.kind_reason,
            file: &workload.span.file.name,
            line: workload.span.line,
            labels: &workload.labels,
            identity: workload.is_meshed().then(|| workload.identity.to_string()),
            mtls: has_mtls_mode(workload).then_some(workload.mtls.workload),
            waypoint: mesh.waypoint_of_pod(workload.id).map(|waypoint| &*waypoint.short_name),
            ports: workload.ports.iter().map(|port| PortEntry::new(mesh, workload, port)).collect(),
            policies: workload
                .policies
                .iter()
                .map(|policy| PolicyEntry::new(workload, policy))
                .collect(),
            jwt_issuers: workload.jwt_rules.iter().map(|rule| &*rule.issuer).collect(),
            network_policies: network_policies.collect(),
            unsupported: workload.unsupported.as_deref(),
        }
    }

    fn write(&self, text: &mut String) {
        let name = self
            .namespace
            .map_or(self.name.into(), |namespace| format!("{}.{namespace}", self.name));
        let place = paint(QUIET, format!("{}:{}", printable(self.file), self.line));
        let _ = writeln!(text, "{}  {place}", paint(STRONG, printable(&name)));
        let mut rows = |title: &str, values: &mut dyn Iterator<Item = String>| {
            for (value, title) in values.zip([title].into_iter().chain(std::iter::repeat(""))) {
                let _ = writeln!(text, "  {title:<12}{}", printable(&value));
            }
        };
        let none = |is_empty: bool, words: &str| is_empty.then(|| words.to_owned());
        rows("kind", &mut [format!("{} ({})", self.kind, self.why)].into_iter());
        rows("unsupported", &mut self.unsupported.iter().map(|why| (*why).into()));
        rows("identity", &mut self.identity.iter().cloned());
        rows("mTLS", &mut self.mtls.iter().map(MtlsMode::to_string));
        rows(
            "waypoint",
            &mut self.waypoint.iter().map(|name| format!("{name}, for calls to the pod's address")),
        );
        let ports = self.ports.iter().map(|port| port.words(self.mtls));
        rows(
            "ports",
            &mut ports.chain(none(
                self.ports.is_empty() && self.kind != WorkloadKind::Waypoint,
                "none: no Service selects it",
            )),
        );
        let issuer = |issuer: &&str| if issuer.is_empty() { "any" } else { issuer }.to_owned();
        rows("JWT issuers", &mut self.jwt_issuers.iter().map(issuer));
        let no_policies = none(self.policies.is_empty(), "none");
        rows("policies", &mut self.policies.iter().map(PolicyEntry::words).chain(no_policies));
        let fence =
            |entry: &NetworkPolicyEntry| format!("{} ({})", entry.policy, some_of(&entry.types));
        rows("network", &mut self.network_policies.iter().map(fence));
        text.push('\n');
    }
}

fn has_mtls_mode(workload: &Workload) -> bool {
    matches!(workload.kind, WorkloadKind::Sidecar | WorkloadKind::Ambient)
}

impl<'m> PortEntry<'m> {
    fn new(mesh: &'m Mesh, workload: &Workload, port: &'m Port) -> Self {
        let is_sidecar = workload.kind == WorkloadKind::Sidecar;
        let inbound =
            workload.inbound.get(&port.target_port).copied().unwrap_or(PortProtocol::Auto);
        Self {
            port: port.number,
            target_port: port.target_port,
            protocol: if is_sidecar { inbound } else { port.protocol },
            waypoint: mesh
                .registry
                .named(&port.host)
                .find_map(|service| mesh.waypoint_of(service))
                .map(|waypoint| &*waypoint.short_name),
            mtls: has_mtls_mode(workload).then(|| workload.mtls.on(port.target_port)),
            tls: port.servers.iter().filter_map(|server| server.tls).collect(),
            host: &port.host,
            unsupported: port.unsupported.as_deref(),
        }
    }

    /// `80 -> 8080 http`, and what sets the port apart from a workload in mode `usual`.
    fn words(&self, usual: Option<MtlsMode>) -> String {
        let mut words = match self.target_port {
            target if target == self.port => format!("{target} {}", self.protocol),
            target => format!("{} -> {target} {}", self.port, self.protocol),
        };
        words.extend(self.mtls.filter(|_| self.mtls != usual).map(|mode| format!(", mTLS {mode}")));
        words.extend(self.tls.iter().map(|mode| format!(", TLS {mode}")));
        words.extend(self.waypoint.map(|name| format!(", behind the waypoint {name}")));
        words.extend(self.unsupported.map(|why| format!(" (unsupported: {why})")));
        words
    }
}

impl<'m> PolicyEntry<'m> {
    fn new(workload: &Workload, policy: &'m AuthorizationPolicy) -> Self {
        Self {
            policy: &policy.meta.id,
            action: policy.action,
            dry_run: policy.dry_run,
            provider: policy.provider.as_ref().map(|name| name.as_str()),
            rules: policy.rules.len(),
            is_inert: !rbac::reaches(workload.kind, policy),
            file: &policy.meta.span.file.name,
            line: policy.meta.span.line,
        }
    }

    fn words(&self) -> String {
        let mut words =
            format!("{:<6} {}, {}", self.action, self.policy, count(self.rules, "rule"));
        words.extend(self.provider.map(|name| format!(", provider {name}")));
        words.extend(self.dry_run.then_some(", dry run"));
        words.extend(self.is_inert.then_some(", which ztunnel does not get"));
        words
    }
}
