//! A case's `workloads`, laid over those of the manifests.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::builder::WorkloadBuilder;
use super::{Server, Workload, WorkloadKind};
use crate::input::case::{PortSpec, WorkloadSpec};
use crate::input::load::Input;
use crate::input::objects::{Labels, PortProtocol};
use crate::model::source::{Diagnostic, Diagnostics, Span};
use crate::model::{Identity, some_of};

/// Positions among the builders, by name and then namespace.
type Known = HashMap<String, BTreeMap<String, usize>>;

/// Applies every key but `ports`.
pub(super) fn apply(builders: &mut Vec<WorkloadBuilder>, input: &Input) -> Result<(), Diagnostics> {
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
    if errors.is_empty() { Ok(()) } else { Err(errors) }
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
    match &spec.ports {
        Some(ports) => builder.stated_ports.clone_from(ports),
        None if builder.is_declared && builder.stated_ports.is_empty() => {
            let (protocol, span) = (PortProtocol::Http, spec.key.span.clone());
            builder.stated_ports.push(PortSpec {
                number: 8080,
                protocol,
                target: None,
                tls: None,
                span,
            });
        }
        None => {}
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

/// Each stated port replaces the discovered one of its number, and the others stay.
pub(super) fn apply_ports(builders: &mut [WorkloadBuilder]) -> Result<(), Diagnostics> {
    let errors: Diagnostics = (builders.iter_mut())
        .filter_map(|builder| lay_ports(&mut builder.workload, &builder.stated_ports).err())
        .collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

fn lay_ports(workload: &mut Workload, stated: &[PortSpec]) -> Result<(), Diagnostic> {
    let mut ports: BTreeMap<_, _> =
        workload.ports.drain(..).map(|port| (port.number, port)).collect();
    let mut listeners = BTreeMap::new();
    for spec in stated {
        let port = ports
            .entry(spec.number)
            .or_insert_with(|| workload.own_port(spec.number, spec.protocol));
        (port.protocol, port.unsupported) = (spec.protocol, None);
        port.target_port = spec.target.unwrap_or(port.target_port);
        if workload.kind == WorkloadKind::Gateway {
            port.servers = vec![server(spec)?];
        }
        // When two ports lead to one container port, the first sets its protocol, as the older
        // of two Services does.
        let (_, servers) =
            listeners.entry(port.target_port).or_insert((spec.protocol, port.servers.clone()));
        if *servers != port.servers {
            let message =
                format!("container port {} already has another kind of server", port.target_port);
            return Err(
                Diagnostic::at(&spec.span, message).help("give this port its own `targetPort`")
            );
        }
    }
    for port in ports.values_mut().filter(|_| workload.kind == WorkloadKind::Gateway) {
        if let Some((_, servers)) = listeners.get(&port.target_port) {
            (port.servers, port.unsupported) = (servers.clone(), None);
        }
    }
    workload
        .inbound
        .extend(listeners.into_iter().map(|(target, (protocol, _))| (target, protocol)));
    workload.inbound.retain(|target, _| {
        stated.is_empty() || ports.values().any(|port| port.target_port == *target)
    });
    workload.ports = ports.into_values().collect();
    Ok(())
}

fn server(spec: &PortSpec) -> Result<Server, Diagnostic> {
    if spec.protocol == PortProtocol::Auto {
        let error = Diagnostic::at(&spec.span, "a gateway does not sniff protocols");
        return Err(error.help("write `http`, `https`, `tls` or `tcp`"));
    }
    Ok(Server::for_any_host(spec.protocol, spec.tls))
}
