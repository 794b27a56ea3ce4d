//! The entries of `workloads`.

use super::{checked, namespace, refuse_omitted, refuse_reserved, report_key};
use crate::input::case::{PortSpec, WorkloadSpec, check_ip};
use crate::input::objects::{Action, Labels, PortProtocol, is_dns_label, is_dns_name};
use crate::input::yaml::Cursor;
use crate::model::source::{Spanned, quoted};

const KEYS: &[&str] = &[
    "kind",
    "namespace",
    "labels",
    "serviceAccount",
    "ip",
    "ports",
    "status",
    "numTrustedProxies",
    "impostor",
    "chain",
    "filters",
];

const PROTOCOLS: &[&str] = &[
    "http", "http2", "grpc", "grpc-web", "tcp", "tls", "https", "mysql", "mongo", "redis", "auto",
];

pub(super) fn read(item: Cursor) -> WorkloadSpec {
    item.only(KEYS);
    let kind = item.get("kind").keyword();
    if kind == Some(crate::input::case::WorkloadKind::Waypoint) {
        item.get("kind").report_with(
            "a case cannot declare a waypoint",
            "add a Gateway of class `istio-waypoint` to the manifests",
        );
    }
    if !is_dns_name(item.name) {
        let message = format!("{} is not a valid workload name", quoted(item.name));
        report_key(item, message, "use lower-case letters, digits, `-` and `.`");
    }
    let is_host = kind == Some(crate::input::case::WorkloadKind::External);
    refuse_reserved(
        item,
        item.name.split_once('.').filter(|_| !is_host).map_or(item.name, |(name, _)| name),
    );
    let (proxies, impostor, filters) =
        (item.get("numTrustedProxies"), item.get("impostor"), item.get("filters"));
    WorkloadSpec {
        key: Spanned { value: item.name.into(), span: item.key_span() },
        kind,
        namespace: namespace(item.get("namespace")),
        labels: item.get("labels").present().map(labels),
        service_account: checked(item.get("serviceAccount"), account),
        ip: checked(item.get("ip"), check_ip),
        ports: item.get("ports").present().map(ports),
        status: item.get("status").number(200..=599),
        trusted_proxies: proxies.number(0..=u32::MAX).map(|count| proxies.spanned(count)),
        impostor: checked(impostor, identity).map(|identity| impostor.spanned(identity)),
        chain: item.get("chain").present().map(chain),
        filters: filters.text().map(|path| filters.spanned(path.into())),
    }
}

fn account(text: &str) -> Result<String, String> {
    match is_dns_name(text) {
        true => Ok(text.into()),
        false => Err(format!("{} is not a valid service account", quoted(text))),
    }
}

fn identity(text: &str) -> Result<(String, String), String> {
    let halves = text
        .split_once('/')
        .filter(|(namespace, account)| is_dns_label(namespace) && is_dns_name(account));
    let halves = halves.map(|(namespace, account)| (namespace.into(), account.into()));
    halves.ok_or_else(|| format!("`impostor` must be `NAMESPACE/ACCOUNT`, not {}", quoted(text)))
}

fn labels(map: Cursor) -> Labels {
    let label = |label: Cursor| {
        refuse_omitted(label);
        Some((label.name.into(), label.text()?.into()))
    };
    map.unique().entries().filter_map(label).collect()
}

fn ports(map: Cursor) -> Vec<PortSpec> {
    if !map.is_map() {
        map.report_with("`ports` must map each port to its protocol", "write `{8080: http}`");
        return Vec::new();
    }
    map.unique().entries().filter_map(port).collect()
}

fn port(item: Cursor) -> Option<PortSpec> {
    let number = item.key_as_port().map_err(|error| item.reader.report(error)).ok()?;
    refuse_omitted(item);
    let (tls, target) = (item.peek("tls"), item.peek("targetPort"));
    let written = if item.is_map() {
        item.only(&["protocol", "targetPort", "tls"]).get("protocol")
    } else {
        item.present()?
    };
    let protocol = match written.text() {
        None => PortProtocol::Http,
        Some(name) if name.eq_ignore_ascii_case("auto") => PortProtocol::Auto,
        Some(name) => PortProtocol::from_name(name).or_else(|| {
            written.not_one_of(PROTOCOLS);
            None
        })?,
    };
    if tls.is_present() && !protocol.is_tls() {
        tls.report("`tls` needs the protocol `tls` or `https`");
    }
    Some(PortSpec {
        number,
        protocol: if protocol == PortProtocol::Auto {
            PortProtocol::undeclared(number)
        } else {
            protocol
        },
        target: target.port(),
        tls: tls.keyword(),
        span: item.key_span(),
    })
}

fn chain(list: Cursor) -> Spanned<Vec<Action>> {
    let mut actions = Vec::new();
    for item in list.one_or_many() {
        match item.required().keyword() {
            Some(action) if actions.contains(&action) => {
                item.report(format!("{action} is in the chain twice"))
            }
            action => actions.extend(action),
        }
    }
    list.spanned(actions)
}
