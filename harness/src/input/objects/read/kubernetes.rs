//! Pod owners and Services.

use super::is_dns_name;
use super::meta::{annotations, labels, owned};
use crate::input::objects::chart_values::is_sidecar_port;
use crate::input::objects::{
    ContainerPort, ObjectMeta, OwnerKind, OwnerRef, Pod, PodOwner, Service, ServicePort,
    ServiceType, TargetPort, Transport,
};
use crate::input::yaml::Cursor;
use crate::model::source::quoted;

pub(super) fn pod_owner(meta: ObjectMeta, kind: OwnerKind, document: Cursor) -> PodOwner {
    let template = match kind {
        OwnerKind::Pod => document,
        OwnerKind::CronJob => {
            template(document.get("spec").spelt(&["jobTemplate"]).get("jobTemplate"))
        }
        _ => template(document),
    };
    let owner = |owner: Cursor| {
        Some(OwnerRef { kind: owned(owner.get("kind"))?, name: owned(owner.get("name"))? })
    };
    let owners = document.get("metadata").get("ownerReferences").list().filter_map(owner).collect();
    let phase = document.peek("status").peek("phase").as_text().filter(|_| kind == OwnerKind::Pod);
    let ip = document.peek("status").peek("podIP").as_text().and_then(|ip| ip.parse().ok());
    let spec = document.peek("spec");
    let number = |field: Cursor| field.as_text().and_then(|text| text.parse::<u32>().ok());
    let first = number(spec.peek("ordinals").peek("start")).unwrap_or(0);
    PodOwner {
        meta,
        kind,
        owners,
        pod: pod(template),
        phase: phase.map(String::from),
        ip,
        ordinals: first..first.saturating_add(number(spec.peek("replicas")).unwrap_or(1)),
        manual_selector: spec.peek("manualSelector").as_text() == Some("true"),
    }
}

fn template(owner: Cursor<'_>) -> Cursor<'_> {
    owner.get("spec").spelt(&["template"]).get("template").spelt(&["metadata", "spec"])
}

fn pod(template: Cursor) -> Pod {
    let metadata = template.get("metadata").spelt(&["labels", "annotations"]);
    metadata.get("annotations").entries().for_each(Cursor::insist_on_string);
    let spec = template.get("spec");
    spec.spelt(&[
        "serviceAccountName",
        "serviceAccount",
        "hostNetwork",
        "containers",
        "initContainers",
    ]);
    let (containers, init) = (spec.get("containers"), spec.get("initContainers"));
    let names =
        |list: Cursor| list.list().filter_map(|container| owned(container.get("name"))).collect();
    let mut annotations = annotations(metadata.get("annotations"));
    annotations.extend(init.list().flat_map(redirection));
    Pod {
        labels: labels(metadata.get("labels")),
        annotations,
        service_account: account(spec.get("serviceAccountName"))
            .or_else(|| account(spec.get("serviceAccount"))),
        host_network: spec.get("hostNetwork").boolean().unwrap_or(false),
        containers: names(containers),
        init_containers: names(init),
        runs_router: containers.list().any(runs_router),
        runs_as_proxy_user: containers.list().any(|container| has_proxy_user(container, spec)),
        ports: containers.list().chain(init.list()).flat_map(container_ports).collect(),
    }
}

fn runs_router(container: Cursor) -> bool {
    let lists = ["command", "args"].map(|key| container.peek(key));
    let words = lists.into_iter().flat_map(Cursor::one_or_many).filter_map(Cursor::as_text);
    let is_istios = container.peek("name").as_text() == Some("istio-proxy")
        || container.peek("image").as_text().is_some_and(|image| image.contains("proxyv2"));
    is_istios && words.skip_while(|word| *word != "proxy").nth(1) == Some("router")
}

fn account(item: Cursor) -> Option<String> {
    let name = owned(item)?;
    if !is_dns_name(&name) {
        item.reject(format!("{} is not a valid service account", quoted(&name)));
    }
    Some(name)
}

/// A container's `securityContext` outranks its pod's.
fn has_proxy_user(container: Cursor, pod: Cursor) -> bool {
    let is_proxys = |key| {
        let mut owners = [container, pod].into_iter();
        owners.find_map(|owner| owner.peek("securityContext").peek(key).as_text()) == Some("1337")
    };
    container.peek("name").as_text() != Some("istio-proxy")
        && (is_proxys("runAsUser") || is_proxys("runAsGroup"))
}

/// The flags of `istio-init`, each with the annotation that it stands for and its default.
const REDIRECTION_FLAGS: [(&str, &str, &str); 6] = [
    ("-b", "includeInboundPorts", "*"),
    ("-d", "excludeInboundPorts", ""),
    ("-i", "includeOutboundIPRanges", "*"),
    ("-x", "excludeOutboundIPRanges", ""),
    ("-q", "includeOutboundPorts", ""),
    ("-o", "excludeOutboundPorts", ""),
];

/// What an injected pod routes around its sidecar, as annotations. The injector's own defaults
/// show only in these flags.
fn redirection(container: Cursor) -> Vec<(String, String)> {
    if container.peek("name").as_text() != Some("istio-init") {
        return Vec::new();
    }
    let words: Vec<_> = container.peek("args").one_or_many().filter_map(Cursor::as_text).collect();
    let annotation = |(flag, name, default): (&str, &str, &str)| {
        let list = words.iter().skip_while(|word| **word != flag).nth(1)?;
        let entries = list.split(',').filter(|entry| flag != "-d" || !is_sidecar_port(entry));
        let list = Vec::from_iter(entries).join(",");
        (list != default).then(|| (format!("traffic.sidecar.istio.io/{name}"), list))
    };
    REDIRECTION_FLAGS.into_iter().filter_map(annotation).collect()
}

fn container_ports(container: Cursor<'_>) -> impl Iterator<Item = ContainerPort> {
    container.get("ports").list().filter_map(move |port| {
        Some(ContainerPort {
            container: container.peek("name").as_text().map(String::from),
            name: owned(port.get("name")),
            number: port.get("containerPort").unquoted().port()?,
            transport: transport(port),
        })
    })
}

fn transport(port: Cursor) -> Transport {
    port.get("protocol").word_or(&[""]).unwrap_or(Transport::Tcp)
}

pub(super) fn service(meta: ObjectMeta, spec: Cursor) -> Service {
    spec.spelt(&["selector", "ports"]);
    let export_to = meta.annotations.get("networking.istio.io/exportTo").map_or("", String::as_str);
    Service {
        selector: labels(spec.get("selector")),
        kind: spec.get("type").word_or(&[""]).unwrap_or(ServiceType::ClusterIp),
        headless: spec.get("clusterIP").as_text() == Some("None"),
        ports: spec.get("ports").list().filter_map(service_port).collect(),
        export_to: export_to
            .split(',')
            .map(str::trim)
            .filter(|namespace| !namespace.is_empty())
            .map(String::from)
            .collect(),
        meta,
    }
}

fn service_port(port: Cursor) -> Option<ServicePort> {
    port.spelt(&["name", "port", "targetPort", "protocol", "appProtocol"]);
    let number = port.get("port").required().unquoted().port()?;
    let target = port.get("targetPort");
    let target = match target.rendered() {
        None | Some("" | "0") => TargetPort::Number(number),
        Some(text) if text.bytes().all(|byte| byte.is_ascii_digit()) => {
            TargetPort::Number(target.unquoted().port()?)
        }
        Some(name) => TargetPort::Name(name.into()),
    };
    Some(ServicePort {
        number,
        name: owned(port.get("name")),
        app_protocol: port.get("appProtocol").rendered().map(String::from),
        transport: transport(port),
        target,
    })
}
