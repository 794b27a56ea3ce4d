//! Whether the client can connect in place of a caller's sidecar, and with which TLS.
//!
//! A real sidecar costs a new connection for each request. It may be skipped only where its config
//! has one unconditional route for the request, and the client then copies that route's TLS
//! context. Any doubt means that it is not skipped. `--every-hop` checks the result.

use serde_json::Value;

use super::RigBuilder;
use super::builder::Pins;
use super::json::{chains_on_port, connection_manager};
use super::patches::{istio_alpn, pinned_endpoint, socket_for, speaks_http2};
use crate::model::proxy_config::{VIRTUAL_INBOUND, items, tunnel_target};
use crate::model::{ClientCert, Probe, Protocol, ProxyConfig, SidecarUse, Text, WorkloadPort};

/// What the client has to do in place of the skipped sidecar.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SkippedSidecar {
    pub reads_http: bool,
    pub tls: Option<SidecarTls>,
}

/// Istio's mTLS.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SidecarTls {
    pub sni: Text,
    pub alpn: Vec<String>,
    pub client_cert: Option<ClientCert>,
}

/// The port that the sidecar would connect to, and how. `None` if it cannot be skipped.
pub(super) fn skip(
    rig: &RigBuilder,
    config: &ProxyConfig,
    listener: &Value,
    probe: &Probe,
    pins: &Pins,
) -> Option<(WorkloadPort, SkippedSidecar)> {
    let (cluster, reads_http) = only_cluster(config, listener, probe)?;
    let (server, metadata) = pinned_endpoint(config, cluster, rig.network, pins)?;
    if tunnel_target(metadata).is_some() {
        return None;
    }
    let context = socket_for(cluster, metadata).map(|socket| &socket["typedConfig"]);
    let tls = match context.filter(|context| context.get("commonTlsContext").is_some()) {
        None => None,
        Some(context) => Some(copy_tls(context, probe, reads_http)?),
    };
    let skipped = SkippedSidecar { reads_http, tls };
    let upgrades = reads_http && probe.protocol == Protocol::Http1 && speaks_http2(cluster);
    let changes_nothing = || {
        let identity = format!("spiffe://{}", rig.network[server.workload].server_identity);
        // What the application gets may be the sidecar's doing, such as a normalized path.
        probe.watched.is_none()
            && !upgrades
            && accepts_name(context, &identity)
            && is_accepted(rig, server, &skipped, probe)
    };
    (probe.call.sidecar == SidecarUse::Skipped || changes_nothing()).then_some((server, skipped))
}

/// The cluster that the listener sends the probe to, and whether it reads the request first.
fn only_cluster<'c>(
    config: &'c ProxyConfig,
    listener: &Value,
    probe: &Probe,
) -> Option<(&'c Value, bool)> {
    let chains = || items(&listener["filterChains"]);
    let matches_on = |field| chains().any(|chain| chain["filterChainMatch"].get(field).is_some());
    if matches_on("prefixRanges") && probe.call.sidecar != SidecarUse::Skipped
        || matches_on("serverNames") && probe.call.tls.is_some()
    {
        return None;
    }
    let is_plain_http = probe.protocol.is_http() && probe.call.tls.is_none();
    let manager = chains().find_map(connection_manager).filter(|_| is_plain_http);
    let name = match manager {
        Some(manager) => {
            let host = virtual_host(config.routes_of(manager)?, &probe.host)?;
            let [route] = items(&host["routes"]).as_slice() else { return None };
            let is_for_all = route["match"] == serde_json::json!({"prefix": "/"});
            let edits = [
                "requestHeadersToAdd",
                "requestHeadersToRemove",
                "typedPerFilterConfig",
                "prefixRewrite",
                "regexRewrite",
                "hostRewriteLiteral",
            ];
            let may_edit =
                edits.iter().any(|field| route.get(field).or(route["route"].get(field)).is_some());
            route["route"]["cluster"].as_str().filter(|_| is_for_all && !may_edit)?
        }
        None => {
            let is_for_all = |chain: &&Value| {
                chain["filterChainMatch"].as_object().is_none_or(|fields| fields.is_empty())
            };
            let chain = listener.get("defaultFilterChain").or_else(|| chains().find(is_for_all))?;
            let tcp_proxy = items(&chain["filters"]).last()?;
            tcp_proxy["typedConfig"]["cluster"].as_str()?
        }
    };
    Some((config.cluster(name)?, manager.is_some()))
}

/// The virtual host with exactly that domain, or else `*` if no other wildcard matches the Host.
fn virtual_host<'r>(routes: &'r Value, host: &str) -> Option<&'r Value> {
    let host =
        host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(host, |parts| parts.0);
    let with_domain = |fits: &dyn Fn(&str) -> bool| {
        let has_domain = |virtual_host: &&Value| {
            items(&virtual_host["domains"]).filter_map(Value::as_str).any(fits)
        };
        items(&routes["virtualHosts"]).find(has_domain)
    };
    let lower = host.to_ascii_lowercase();
    let is_matching_wildcard = |domain: &str| {
        domain.strip_prefix('*').is_some_and(|suffix| !suffix.is_empty() && lower.ends_with(suffix))
    };
    with_domain(&|domain| domain == lower).or_else(|| {
        with_domain(&|domain| domain == "*")
            .filter(|_| with_domain(&is_matching_wildcard).is_none())
    })
}

/// `None` for any TLS but Istio's own.
fn copy_tls(context: &Value, probe: &Probe, reads_http: bool) -> Option<SidecarTls> {
    let common = &context["commonTlsContext"];
    if common["tlsCertificateSdsSecretConfigs"][0]["name"] != "default" {
        return None;
    }
    let alpn = match reads_http {
        true => {
            istio_alpn(probe.protocol != Protocol::Http1).split(',').map(String::from).collect()
        }
        false => {
            items(&common["alpnProtocols"]).filter_map(Value::as_str).map(String::from).collect()
        }
    };
    Some(SidecarTls {
        sni: context["sni"].as_str()?.into(),
        alpn,
        client_cert: probe.client_cert(),
    })
}

/// Whether the sidecar would accept the server's identity. The client checks no certificate, so the
/// sidecar is needed to reject a wrong one.
fn accepts_name(context: Option<&Value>, identity: &str) -> bool {
    let Some(context) = context else { return true };
    let validation = &context["commonTlsContext"]["combinedValidationContext"];
    let mut names = items(&validation["defaultValidationContext"]["matchSubjectAltNames"]);
    names.len() == 0 || names.any(|name| name["exact"] == identity)
}

/// Whether the server has a chain of the kind that the sidecar expects. If it has none it closes
/// the connection, and a sidecar turns that into a 503.
fn is_accepted(
    rig: &RigBuilder,
    at: WorkloadPort,
    sidecar: &SkippedSidecar,
    probe: &Probe,
) -> bool {
    let Some((_, listener)) = rig.proxy_at(at) else {
        let needs_tls = rig.network[at.workload].tls_ports.contains(&at.port);
        return sidecar.tls.is_none() && !(needs_tls && sidecar.reads_http);
    };
    let fits = |chain: &Value| {
        let transport = if sidecar.tls.is_some() { "tls" } else { "raw_buffer" };
        chain["filterChainMatch"]["transportProtocol"] == transport
            && chain.get("transportSocket").is_some() == sidecar.tls.is_some()
            && connection_manager(chain).is_some() == sidecar.reads_http
    };
    listener["name"] == VIRTUAL_INBOUND
        && (sidecar.tls.is_some() || probe.call.tls.is_none())
        && chains_on_port(listener, at.port).any(fits)
}
