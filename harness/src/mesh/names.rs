//! From the name that a user writes to a workload.

use std::collections::{BTreeMap, HashMap};

use super::{GATEWAY_NAME_LABEL, Mesh, Service, Workload, WorkloadKind};
use crate::input::case::RESERVED;
use crate::model::source::{Diagnostic, Spanned, did_you_mean, quoted};
use crate::model::{Text, WorkloadId, some_of};

/// By name, then by namespace.
type Table = HashMap<String, BTreeMap<String, WorkloadId>>;

#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    workloads: Table,
    /// The workload of a Gateway-API Gateway also answers to the Gateway's name.
    gateways: Table,
}

impl Names {
    /// Indexes the workloads, and gives each its `short_name`.
    pub fn assign(workloads: &mut [Workload], default_namespace: &str) -> Self {
        let mut names = Self::default();
        for workload in workloads.iter() {
            let insert = |table: &mut Table, name: &String| {
                let namespaces = table.entry(name.clone()).or_default();
                namespaces.entry(workload.namespace.clone()).or_insert(workload.id);
            };
            insert(&mut names.workloads, &workload.name);
            if let (WorkloadKind::Gateway | WorkloadKind::Waypoint, Some(name)) =
                (workload.kind, workload.labels.get(GATEWAY_NAME_LABEL))
            {
                insert(&mut names.gateways, name);
            }
        }
        for workload in workloads {
            let name = workload.name.as_str();
            let is_enough = !RESERVED.contains(&name)
                && find(&names.workloads, name, default_namespace) == Some(workload.id);
            workload.short_name = if is_enough { name.into() } else { workload.full_name().into() };
        }
        names
    }
}

/// A bare name is looked up in the default namespace, and else in the only namespace that has it.
fn find(table: &Table, name: &str, default_namespace: &str) -> Option<WorkloadId> {
    let qualified =
        name.rsplit_once('.').and_then(|(name, namespace)| table.get(name)?.get(namespace));
    let bare = || {
        let namespaces = table.get(name)?;
        namespaces
            .get(default_namespace)
            .or_else(|| namespaces.values().next().filter(|_| namespaces.len() == 1))
    };
    qualified.or_else(bare).copied()
}

impl Mesh {
    pub fn resolve(&self, name: &Spanned<Text>) -> Result<WorkloadId, Diagnostic> {
        self.resolve_or(name, &[])
    }

    /// As [`Self::resolve`], where the user may also have meant one of `keywords`.
    pub fn resolve_or(
        &self,
        name: &Spanned<Text>,
        keywords: &[&str],
    ) -> Result<WorkloadId, Diagnostic> {
        let text = &*name.value;
        let error = |message: String| Diagnostic::at(&name.span, message);
        if RESERVED.contains(&text) {
            return Err(error(format!("`{text}` cannot stand here")).help("name a workload"));
        }
        for table in [&self.names.workloads, &self.names.gateways] {
            if let Some(id) = find(table, text, &self.namespace) {
                return Ok(id);
            }
            if let Some(namespaces) = table.get(text) {
                let choices =
                    some_of(namespaces.keys().map(|namespace| format!("`{text}.{namespace}`")));
                let message = format!("`{text}` is in more than one namespace");
                return Err(error(message).help(format!("write one of {choices}")));
            }
        }
        Err(error(format!("unknown workload {}", quoted(text))).help(self.suggest(text, keywords)))
    }

    /// Each port of the Kubernetes Service that has this name or host, if no workload has the name.
    pub fn service_named(&self, text: &str) -> Vec<&Service> {
        let name = text.split('.').next().unwrap_or(text);
        let is_workload = [&self.names.workloads, &self.names.gateways]
            .iter()
            .any(|table| table.contains_key(text) || find(table, text, &self.namespace).is_some());
        let fits = |service: &&Service| {
            service
                .host
                .strip_prefix(text)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let mut ports: Vec<_> =
            self.registry.called(name).filter(|_| !is_workload).filter(fits).collect();
        if ports.iter().any(|port| port.host != ports[0].host) {
            ports.retain(|port| port.namespace == self.namespace);
        }
        ports
    }

    fn suggest(&self, text: &str, keywords: &[&str]) -> String {
        let names = |keep: &dyn Fn(&Workload) -> bool| {
            some_of(
                self.workloads
                    .iter()
                    .filter(|workload| keep(workload))
                    .map(|workload| format!("`{}`", workload.short_name)),
            )
        };
        let is_host = |host: &str| {
            host.strip_prefix(text).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let behind = names(&|workload| {
            workload.kind != WorkloadKind::External
                && workload.ports.iter().any(|port| is_host(&port.host))
        });
        if !behind.is_empty() {
            return format!("`{text}` is a Service; name a workload behind it: {behind}");
        }
        let respelt = text.split_once('/').map(|(namespace, name)| format!("{name}.{namespace}"));
        let spellings = self
            .workloads
            .iter()
            .flat_map(|workload| [workload.short_name.to_string(), workload.full_name()]);
        let candidates = spellings.chain(keywords.iter().map(|keyword| (*keyword).to_owned()));
        did_you_mean(respelt.as_deref().unwrap_or(text), candidates).unwrap_or_else(|| {
            if self.workloads.is_empty() {
                "the input has no workloads: include manifests, or list it under `workloads`".into()
            } else {
                format!("the workloads are {}", names(&|_| true))
            }
        })
    }
}
