//! The namespaces whose pods are not all in the input.

use std::collections::HashSet;

use crate::input::load::Input;
use crate::input::objects::{Labels, Object, Service, selects};
use crate::mesh::{Mesh, WorkloadKind};

/// The kinds that have a controller install something, and where each names the namespace for it.
const INSTALLERS: [(&str, &str, &str); 6] = [
    ("helm.toolkit.fluxcd.io", "HelmRelease", "/spec/targetNamespace"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization", "/spec/targetNamespace"),
    ("helm.cattle.io", "HelmChart", "/spec/targetNamespace"),
    ("argoproj.io", "Application", "/spec/destination/namespace"),
    ("argoproj.io", "ApplicationSet", "/spec/template/spec/destination/namespace"),
    ("install.istio.io", "IstioOperator", "/spec/namespace"),
];

pub(super) struct Namespaces<'m> {
    with_workloads: HashSet<&'m str>,
    /// Each namespace to which something in the input adds pods, with that thing.
    filled: Vec<(&'m str, &'m Object)>,
    services_without_pods: Vec<&'m Service>,
}

impl<'m> Namespaces<'m> {
    pub fn new(input: &'m Input, mesh: &'m Mesh) -> Self {
        let installs = |object: &'m Object| {
            let is_it = |(group, kind, _): &&(&str, &str, &str)| {
                *group == object.group() && **kind == *object.kind
            };
            let stated = INSTALLERS
                .iter()
                .find(is_it)
                .map(|(.., pointer)| object.json().pointer(pointer))?;
            Some((
                stated.and_then(|name| name.as_str()).unwrap_or(&object.meta().namespace),
                object,
            ))
        };
        let operated = mesh.unread_workloads().map(|object| (&*object.meta().namespace, object));
        let pods =
            || mesh.workloads.iter().filter(|workload| workload.kind != WorkloadKind::External);
        let lacks_pods = |service: &&Service| {
            !service.selector.is_empty() && !pods().any(|pod| pod.is_behind(service))
        };
        let services = input.services.iter().filter(|_| !mesh.services_without_pods.is_empty());
        Self {
            with_workloads: pods().map(|workload| &*workload.namespace).collect(),
            filled: input
                .objects
                .iter()
                .filter_map(|object| installs(object))
                .chain(operated)
                .collect(),
            services_without_pods: services.map(|service| &**service).filter(lacks_pods).collect(),
        }
    }

    pub fn has_workloads(&self, namespace: &str) -> bool {
        self.with_workloads.contains(namespace)
    }

    /// What adds pods to the namespace that the input does not show, in words.
    pub fn filler_of(&self, namespace: &str) -> Option<String> {
        let filler = self.filled.iter().find(|(filled, _)| *filled == namespace);
        let service = || {
            self.services_without_pods.iter().find(|service| service.meta.namespace == namespace)
        };
        (filler.map(|(_, object)| format!("{} {}", object.kind, object.meta().id)))
            .or_else(|| service().map(|service| format!("Service {}", service.meta.id)))
    }

    /// Whether a selector may be for pods that are not in the input. One that `is_mesh_wide`
    /// reaches into every namespace.
    pub fn may_hold(&self, namespace: &str, is_mesh_wide: bool, selector: &Labels) -> bool {
        let reaches = |other: &str| is_mesh_wide || other == namespace;
        let is_for = |service: &&Service| {
            reaches(&service.meta.namespace)
                && (selects(selector, &service.selector) || selects(&service.selector, selector))
        };
        !self.has_workloads(namespace)
            || self.filled.iter().any(|(filled, _)| reaches(filled))
            || self.services_without_pods.iter().any(is_for)
    }
}
