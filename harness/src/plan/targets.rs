//! The values of `to` and `via`.

use crate::mesh::{Mesh, PROXY_PORT, Port, Service, Workload, WorkloadKind};
use crate::model::source::{Diagnostic, Span, Spanned};
use crate::model::{Target, TargetKind, Text, some_of};

pub(super) const EVERYWHERE: &str = "everywhere";
pub(super) const NONE: &str = "none";

/// `WORKLOAD` or `WORKLOAD:PORT`, before the port is looked up.
pub(super) struct Address<'a> {
    pub workload: &'a Workload,
    pub port: Option<u16>,
    span: &'a Span,
    /// In ambient mode an external host has an address beside its own.
    is_ambient: bool,
}

impl<'a> Address<'a> {
    /// `keyword` is the reserved name that the same key takes, for the suggestion.
    pub fn parse(
        mesh: &'a Mesh,
        text: &'a Spanned<Text>,
        keyword: &str,
    ) -> Result<Self, Diagnostic> {
        let span = &text.span;
        let (name, port) = name_and_port(text)?;
        let keywords: &[&str] = if port.is_none() { &[keyword] } else { &[] };
        let id = mesh.resolve_or(&Spanned { value: name, span: span.clone() }, keywords)?;
        Ok(Self { workload: &mesh[id], port, span, is_ambient: mesh.ambient.is_used })
    }

    /// As the destination of a call to a Service, or to the pod's own address.
    pub fn target(&self, direct: bool) -> Result<Target, Diagnostic> {
        let workload = self.workload;
        if let Some(reason) = &workload.unsupported {
            return Err(self.error(format_args!("is unsupported: {reason}")));
        }
        if workload.kind == WorkloadKind::Waypoint {
            return Err(self.error("is a waypoint").help("call a workload behind it"));
        }
        if direct && workload.kind == WorkloadKind::External && !self.is_ambient {
            return Err(self.error("is an external host, and `direct` dials a pod"));
        }
        let of = |port: &'a Port| {
            (if direct { port.target_port } else { port.number }, port.unsupported.as_deref())
        };
        let (number, unsupported) = match self.port {
            Some(number)
                if direct
                    && (workload.kind != WorkloadKind::Gateway
                        || workload.container_ports.contains(&number)
                        || workload.is_proxy_port(number)) =>
            {
                (number, workload.blackholes(number).then_some(PROXY_PORT))
            }
            Some(number) if direct => of(self.listener(number)?),
            Some(number) => of(self.service_port(number)?),
            None => of(self.only_port()?),
        };
        let target = target_of(workload, number);
        match unsupported {
            Some(reason) => Err(Diagnostic::at(
                self.span,
                format!("`{}` is unsupported: {reason}", target.name),
            )),
            None => Ok(target),
        }
    }

    /// As the value of `via`.
    pub fn gateway(&self) -> Result<Target, Diagnostic> {
        if self.workload.kind != WorkloadKind::Gateway {
            let error = self.error("is not a gateway");
            return Err(error.help("`via` takes a workload of `kind: gateway`"));
        }
        self.target(false)
    }

    fn service_port(&self, number: u16) -> Result<&'a Port, Diagnostic> {
        self.workload.port(number).ok_or_else(|| {
            let help = match self.workload.ports.iter().find(|port| port.target_port == number) {
                Some(port) => format!(
                    "{number} is a container port: write the Service port, `{}:{}`, or add `direct: true`",
                    self.workload.short_name, port.number
                ),
                None => self.choices(),
            };
            self.error(format_args!("has no Service port {number}")).help(help)
        })
    }

    /// A gateway has no catch-all chain, so a port that it does not listen on has no Envoy to ask.
    fn listener(&self, number: u16) -> Result<&'a Port, Diagnostic> {
        let ports = &self.workload.ports;
        let found = ports.iter().filter(|port| port.target_port == number);
        found.min_by_key(|port| port.unsupported.is_some()).ok_or_else(|| {
            let targets = some_of(ports.iter().map(|port| port.target_port));
            let error = self.error(format_args!("does not listen on container port {number}"));
            if ports.is_empty() {
                error
            } else {
                error.help(format!("its container ports are {targets}"))
            }
        })
    }

    fn only_port(&self) -> Result<&'a Port, Diagnostic> {
        match &self.workload.ports[..] {
            [port] => Ok(port),
            [] => Err(self.error("has no Service port").help(self.choices())),
            _ => Err(self.error("has more than one port").help(self.choices())),
        }
    }

    fn choices(&self) -> String {
        let Workload { short_name, ports, .. } = self.workload;
        if ports.is_empty() {
            return "no Service in the input selects it: include one, list its `ports` under \
                    `workloads`, or name a container port and add `direct: true`"
                .to_owned();
        }
        format!(
            "write {}",
            some_of(ports.iter().map(|port| format!("`{short_name}:{}`", port.number)))
        )
    }

    fn error(&self, predicate: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::at(self.span, format!("`{}` {predicate}", self.workload.short_name))
    }
}

/// The one port that `WORKLOAD` or `WORKLOAD:PORT` names.
pub(crate) fn service_port<'a>(
    mesh: &'a Mesh,
    text: &Spanned<Text>,
) -> Result<(&'a Workload, &'a Port), Diagnostic> {
    let address = Address::parse(mesh, text, EVERYWHERE)?;
    let (workload, number) = (&mesh[address.workload.id], address.target(false)?.port);
    Ok((workload, workload.port(number).ok_or_else(|| address.error("has no such port"))?))
}

/// A port of a workload, under the name that a case file would write.
pub(crate) fn target_of(workload: &Workload, port: u16) -> Target {
    Target {
        name: format!("{}:{port}", workload.short_name).into(),
        workload: workload.id,
        port,
        kind: TargetKind::Workload,
    }
}

fn name_and_port(text: &Spanned<Text>) -> Result<(Text, Option<u16>), Diagnostic> {
    let Some((name, port)) = text.rsplit_once(':') else { return Ok((text.value.clone(), None)) };
    let number = port.parse().ok().filter(|number| *number != 0).ok_or_else(|| {
        Diagnostic::at(&text.span, format!("`{port}` is not a port number"))
            .help("write `WORKLOAD:PORT` with a number from 1 to 65535")
    })?;
    Ok((name.into(), Some(number)))
}

/// The ports that a value of `to` names, if it is a Service and no workload.
pub(super) fn service_ports<'m>(
    mesh: &'m Mesh,
    text: &Spanned<Text>,
) -> Result<Option<Vec<&'m Service>>, Diagnostic> {
    let (name, port) = name_and_port(text)?;
    let all = mesh.service_named(&name);
    let named: Vec<_> = all
        .iter()
        .copied()
        .filter(|service| port.is_none_or(|port| port == service.port))
        .collect();
    match (&all[..], port) {
        ([], _) => Ok(None),
        (_, Some(port)) if named.is_empty() => {
            Err(Diagnostic::at(&text.span, format!("the Service `{name}` has no port {port}"))
                .help(port_choices(&name, &all)))
        }
        _ => Ok(Some(named)),
    }
}

fn port_choices(name: &str, ports: &[&Service]) -> String {
    format!("write {}", some_of(ports.iter().map(|service| format!("`{name}:{}`", service.port))))
}

/// A value of `to`: a workload's port, or a Service's, which stands for the workloads behind it.
pub(super) fn target(
    mesh: &Mesh,
    text: &Spanned<Text>,
    direct: bool,
) -> Result<Target, Diagnostic> {
    let Some(ports) = service_ports(mesh, text)? else {
        return Address::parse(mesh, text, EVERYWHERE)?.target(direct);
    };
    let name = name_and_port(text)?.0;
    let error = |predicate| Diagnostic::at(&text.span, format!("the Service `{name}` {predicate}"));
    let [service] = ports[..] else {
        return Err(error("has more than one port").help(port_choices(&name, &ports)));
    };
    let pods = || service.endpoints.iter().map(|pod| &mesh[pod.workload]);
    let behind = || {
        format!(
            "name a workload behind it: {}",
            some_of(pods().map(|pod| format!("`{}`", pod.short_name)))
        )
    };
    let port_of = |pod: &Workload| {
        let is_this = |port: &Port| port.host == service.host && port.service_port == service.port;
        Some((pod.id, pod.ports.iter().find(|port| port.services().any(is_this))?.number))
    };
    match pods().find_map(port_of) {
        None => Err(error("has no workload behind it").help("include the manifests of its pods")),
        Some(_) if direct => Err(error("is no pod, and `direct` dials one").help(behind())),
        Some(_) if service.has_unmodelled_pods => {
            Err(error("also leads to a workload that is unsupported").help(behind()))
        }
        Some((workload, port)) => {
            let kind = TargetKind::Service {
                host: service.host.clone(),
                port: service.port,
                workloads: pods().map(|pod| pod.id).collect(),
            };
            Ok(Target { name: format!("{name}:{}", service.port).into(), workload, port, kind })
        }
    }
}

/// The target of a request that has a `via` and no `to`.
pub(crate) fn anywhere(via: &Target) -> Target {
    Target { name: "anywhere".into(), kind: TargetKind::Anywhere, ..via.clone() }
}
