//! Pod owners and Services.

use super::is_dns_name;
use super::meta::{annotations, labels, owned};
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
    Pod {
        labels: labels(metadata.get("labels")),
        annotations: annotations(metadata.get("annotations")),
        service_account: account(spec.get("serviceAccountName"))
            .or_else(|| account(spec.get("serviceAccount"))),
        host_network: spec.get("hostNetwork").boolean().unwrap_or(false),
        containers: names(containers),
        init_containers: names(init),
        runs_router: containers.list().any(runs_router),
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
