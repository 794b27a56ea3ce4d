//! A case's `workloads`, laid over those of the manifests.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::builder::{DEFAULT_KIND, WorkloadBuilder};
use super::notes::Notes;
use super::{Workload, WorkloadKind};
use crate::input::case::WorkloadSpec;
use crate::input::load::Input;
use crate::input::objects::Labels;
use crate::model::source::{Diagnostic, Diagnostics, Span};
use crate::model::{Assumption, Identity, some_of};

/// Positions among the builders, by name and then namespace.
type Known = HashMap<String, BTreeMap<String, usize>>;

/// Applies every key but `ports`, which is kept for later.
pub(super) fn apply(
    builders: &mut Vec<WorkloadBuilder>,
    input: &Input,
    notes: &mut Notes,
) -> Result<(), Diagnostics> {
    let mut known = Known::new();
    for (index, WorkloadBuilder { workload, .. }) in builders.iter().enumerate() {
        known.entry(workload.name.clone()).or_default().insert(workload.namespace.clone(), index);
    }
    let mut errors = Diagnostics::new();
    for case in &input.cases {
        let mut seen = HashSet::new();
        for spec in &case.workloads {
            let outcome = locate(spec, builders, &known, input).and_then(|(name, namespace)| {
                let namespaces = known.entry(name.clone()).or_default();
                let index = *namespaces.entry(namespace.clone()).or_insert_with(|| {
                    builders.push(declare(input, &namespace, &name, &spec.key.span));
                    builders.len() - 1
                });
                if !seen.insert(index) {
                    let message = format!("`{name}.{namespace}` is listed twice");
                    return Err(Diagnostic::at(&spec.key.span, message));
                }
                lay_over(&mut builders[index], spec, input)
            });
            errors.extend(outcome.err());
        }
    }
    if !input.pod_owners.is_empty() {
        errors.extend(check_declared(builders, notes));
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// An entry that matches nothing in the manifests declares a new workload. That is also what a
/// name does after its Deployment is renamed, and the case then tests a workload that does not
/// exist. So an entry with no `kind` is refused if an included workload has its name with a prefix
/// or a suffix, and is reported otherwise.
fn check_declared(builders: &[WorkloadBuilder], notes: &mut Notes) -> Diagnostics {
    let mut by_part_of_name = HashMap::<_, &Workload>::new();
    for WorkloadBuilder { workload, .. } in builders.iter().filter(|builder| builder.pod.is_some())
    {
        let name = workload.name.as_str();
        for part in name.match_indices('-').flat_map(|(at, _)| [&name[..at], &name[at + 1..]]) {
            by_part_of_name.entry((workload.namespace.as_str(), part)).or_insert(workload);
        }
    }
    let mut errors = Diagnostics::new();
    let workloads = builders.iter().map(|builder| &builder.workload);
    for workload in workloads.filter(|workload| workload.kind_reason == DEFAULT_KIND) {
        let similar = by_part_of_name.get(&(workload.namespace.as_str(), workload.name.as_str()));
        match similar.filter(|similar| !Arc::ptr_eq(&similar.span.file, &workload.span.file)) {
            None => notes.add_for(workload, Assumption::DeclaredWorkload, workload.full_name()),
            Some(similar) => {
                let (name, similar) = (&workload.name, &similar.name);
                let message = format!("`{name}` is in no manifest, but `{similar}` is");
                errors.push(Diagnostic::at(&workload.span, message).help(format!(
                    "write `{similar}`, or add `kind: sidecar` if `{name}` is another workload"
                )));
            }
        }
    }
    errors
}

/// The name and namespace of the workload that an entry of `workloads` is about.
fn locate(
    spec: &WorkloadSpec,
    builders: &[WorkloadBuilder],
    known: &Known,
    input: &Input,
) -> Result<(String, String), Diagnostic> {
    let key = spec.key.as_str();
    let error = |message: String| Diagnostic::at(&spec.key.span, message);
    let is_external = spec.kind == Some(WorkloadKind::External);
    let in_manifests =
        known.get(key).into_iter().flatten().filter(|(_, index)| !builders[**index].is_declared);
    let namespaces: Vec<&str> = in_manifests.map(|(namespace, _)| namespace.as_str()).collect();
    let stated = spec.namespace.as_deref();

    let (name, namespace) = match key.rsplit_once('.') {
        Some((name, namespace)) if !is_external && namespaces.is_empty() => {
            if name.contains('.') && !known.contains_key(name) {
                let help = "for a host outside the cluster, add `kind: external`";
                return Err(error(format!("`{key}` is not `NAME.NAMESPACE`")).help(help));
            }
            if let Some(other) = stated.filter(|stated| *stated != namespace) {
                return Err(error(format!("`{key}` is given the other namespace `{other}`")));
            }
            (name, namespace)
        }
        _ => match (stated, &namespaces[..]) {
            (Some(namespace), _) => (key, namespace),
            _ if is_external
                || namespaces.is_empty()
                || namespaces.contains(&&*input.namespace) =>
            {
                (key, &*input.namespace)
            }
            (None, [only]) => (key, *only),
            (None, _) => {
                let choices =
                    some_of(namespaces.iter().map(|namespace| format!("`{key}.{namespace}`")));
                let message = format!("`{key}` is in more than one namespace");
                return Err(error(message).help(format!("write one of {choices}")));
            }
        },
    };
    Ok((name.to_owned(), namespace.to_owned()))
}

fn declare<'a>(input: &Input, namespace: &str, name: &str, span: &Span) -> WorkloadBuilder<'a> {
    let mut builder = WorkloadBuilder::new(&input.config, namespace, name, span);
    builder.workload.labels = Labels::from([("app".to_owned(), name.to_owned())]);
    builder.is_declared = true;
    builder
}

fn lay_over(
    builder: &mut WorkloadBuilder,
    spec: &WorkloadSpec,
    input: &Input,
) -> Result<(), Diagnostic> {
    let workload = &mut builder.workload;
    if workload.kind == WorkloadKind::Waypoint && (spec.kind.is_some() || spec.ports.is_some()) {
        let message = format!("`{}` is a waypoint, and takes no `kind` or `ports`", workload.name);
        return Err(Diagnostic::at(&spec.key.span, message));
    }
    if let Some(kind) = spec.kind {
        if kind == WorkloadKind::External && !builder.is_declared {
            let message =
                format!("`{}` is in the manifests, and so is not external", workload.name);
            return Err(Diagnostic::at(&spec.key.span, message));
        }
        (workload.kind, workload.kind_reason, workload.unsupported) =
            (kind, "the case says so", None);
    }
    check_keys(workload.kind, spec)?;

    if let Some(labels) = &spec.labels {
        if builder.is_declared {
            workload.labels.clear();
        }
        workload.labels.extend(labels.clone());
    }
    if let Some(account) = &spec.service_account {
        workload.identity.account = account.as_str().into();
    }
    workload.ip = spec.ip.or(workload.ip);
    workload.status = spec.status.unwrap_or(workload.status);
    if let Some(count) = &spec.trusted_proxies {
        workload.trusted_proxies = count.value;
        builder.stated_trusted_proxies = Some(count.value);
    }
    if let Some((namespace, account)) = spec.impostor.as_deref() {
        let (namespace, account) = (namespace.as_str().into(), account.as_str().into());
        workload.impostor = Some(Identity { namespace, account, ..workload.identity.clone() });
    }
    if let Some(chain) = &spec.chain {
        workload.chain = Some(chain.value.clone());
    }
    if let Some(path) = &spec.filters {
        let unread = || Diagnostic::at(&path.span, format!("`{}` was not loaded", path.value));
        workload.filters = Some(input.filters.get(&path.value).ok_or_else(unread)?.clone());
    }
    if let Some(ports) = &spec.ports {
        builder.stated_ports = Some(ports.clone());
    }
    Ok(())
}

fn check_keys(kind: WorkloadKind, spec: &WorkloadSpec) -> Result<(), Diagnostic> {
    let is_gateway = kind == WorkloadKind::Gateway;
    let has_proxy = is_gateway || kind == WorkloadKind::Sidecar;
    let tls_port = spec.ports.iter().flatten().find(|port| port.tls.is_some());
    let gateway_keys = [
        ("tls", tls_port.map(|port| &port.span)),
        ("numTrustedProxies", spec.trusted_proxies.as_ref().map(|count| &count.span)),
    ];
    let proxy_keys = [
        ("impostor", spec.impostor.as_ref().map(|impostor| &impostor.span)),
        ("chain", spec.chain.as_ref().map(|chain| &chain.span)),
        ("filters", spec.filters.as_ref().map(|path| &path.span)),
    ];
    let groups = [
        (is_gateway, "a gateway", &gateway_keys[..]),
        (has_proxy, "a sidecar or a gateway", &proxy_keys),
    ];
    for (_, owner, keys) in groups.into_iter().filter(|(is_allowed, ..)| !is_allowed) {
        if let Some((key, span)) = keys.iter().find_map(|(key, span)| Some((key, (*span)?))) {
            let message = format!("`{key}` is only for {owner}");
            let help = format!(
                "`{}` is of kind `{kind}`; change its `kind`, or remove the key",
                *spec.key
            );
            return Err(Diagnostic::at(span, message).help(help));
        }
    }
    match (&spec.chain, &spec.filters) {
        (Some(chain), Some(_)) => {
            Err(Diagnostic::at(&chain.span, "`chain` cannot go with `filters`")
                .help("`chain` edits the translation, and `filters` replaces it"))
        }
        _ => Ok(()),
    }
}
