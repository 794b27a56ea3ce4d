//! The caller's sidecar: what it knows of the destination, and whether it has to be a real hop.

use super::dial::{ClientProxy, Service, without_port};
use super::registry::SidecarScope;
use super::{Endpoint, InboundListener, Outbound, Sidecars, UpstreamTls, VisibleService};
use crate::input::objects::{Labels, MtlsMode, OutboundTrafficPolicy, PortProtocol, ServerTls};
use crate::mesh::{Mesh, WorkloadKind};
use crate::model::{CertState, ClientCert, Probe};

impl Mesh {
    /// The sidecar that carries `probe` to `stop`. `in_tls` says that the application encrypts.
    pub(super) fn outbound(
        &self,
        probe: &Probe,
        stop: &Endpoint,
        in_tls: bool,
        sidecars: Sidecars,
    ) -> Option<Outbound> {
        let identity = probe.from.identity.as_ref()?;
        let caller = probe.from.workload.map(|id| &self[id]);
        let no_labels = Labels::new();
        let labels = caller.map_or(&no_labels, |caller| &caller.labels);
        let namespace = &*identity.namespace;
        let is_gateway = caller.is_some_and(|caller| caller.kind == WorkloadKind::Gateway);
        let scope = self.sidecar_of(namespace, labels).filter(|_| !is_gateway);
        let registry = SidecarScope { mesh: self, namespace, scope };
        let policy = scope.and_then(|scope| scope.outbound).unwrap_or(self.config.outbound);

        let target = &self[stop.workload];
        let number = probe.via.as_ref().unwrap_or(&probe.to).port;
        let port = target.port(number).filter(|_| !probe.direct);
        let port = port.map(|port| port.named_by(&probe.host).unwrap_or(port));
        let in_tls =
            in_tls || matches!(&stop.front, InboundListener::Gateway(it) if public_tls(it.tls));
        let clear_http = probe.protocol.is_http() && !in_tls;
        let reads = |it: PortProtocol| clear_http && (it.is_http() || it == PortProtocol::Auto);
        let dialer = |reads_http: bool| ClientProxy {
            namespace,
            labels,
            client_cert: ClientCert::new(identity, probe.cert),
            host_header: reads_http.then_some(&probe.host),
        };

        let mut outbound = Outbound {
            name: caller.map_or(&probe.from.name, |caller| &caller.short_name).clone(),
            sidecar_skipped: false,
            reads_http: false,
            known: None,
            registry_only: policy == OutboundTrafficPolicy::RegistryOnly && !is_gateway,
        };
        if let Some(port) = port.filter(|port| registry.has_service(target, port)) {
            outbound.reads_http = reads(port.protocol);
            let dialer = dialer(outbound.reads_http);
            let service = Service {
                host: &port.host,
                namespace: &target.namespace,
                port: port.service_port,
                subject_alt_names: &[],
            };
            let dial = self.dial(&dialer, &service, stop);
            let ordinary = dial == self.auto_dial(&dialer, &service, stop)
                && probe.via.is_none()
                && target.impostor.is_none()
                && fits(&stop.front, port.protocol, &dial)
                && !rewrites_headers(probe);
            let hand_made = probe.cert != CertState::Valid
                || !self.trusts(&identity.trust_domain)
                || may_be_malformed(probe);
            outbound.sidecar_skipped = ordinary && (hand_made || sidecars == Sidecars::WhereNeeded);
            outbound.known = Some(VisibleService { name: None, dial });
        } else if let Some(port) = port.filter(|_| target.kind == WorkloadKind::External) {
            // The sidecar picks an external service by the name that it can read, if there is one.
            let read = match (in_tls, clear_http) {
                (true, _) => Some(&*probe.sni),
                (_, true) => Some(without_port(&probe.host)),
                _ => None,
            };
            let by_name = read.and_then(|name| registry.entry(name, number)).filter(|entry| {
                if in_tls { entry.port.protocol.is_tls() } else { reads(entry.port.protocol) }
            });
            let named = by_name.is_some();
            let entry = by_name.or_else(|| {
                let entry = registry.unnamed_entry(target, port.number)?;
                let protocol = entry.port.protocol;
                let goes_by_name = if in_tls { protocol.is_tls() } else { reads(protocol) };
                (!goes_by_name).then_some(entry)
            });
            if let Some(entry) = entry {
                outbound.reads_http = reads(entry.port.protocol);
                let service = Service {
                    host: entry.host,
                    namespace: &entry.of.meta.namespace,
                    port: number,
                    subject_alt_names: &entry.of.subject_alt_names,
                };
                let dial = self.dial(&dialer(outbound.reads_http), &service, stop);
                outbound.known =
                    Some(VisibleService { name: named.then(|| entry.host.into()), dial });
            }
        }
        if outbound.known.is_none() {
            outbound.reads_http = clear_http && registry.reads_http_on(number);
        }
        Some(outbound)
    }

    /// The trust domains whose certificates a sidecar accepts.
    pub fn trusted_domains(&self) -> impl Iterator<Item = &String> {
        let config = &self.config;
        let own = std::iter::once(&config.trust_domain).chain(&config.trust_domain_aliases);
        own.chain(&config.ca_trust_domains)
    }

    fn trusts(&self, domain: &str) -> bool {
        self.trusted_domains().any(|trusted| trusted == domain)
    }
}

fn public_tls(mode: Option<ServerTls>) -> bool {
    matches!(mode, Some(ServerTls::Simple | ServerTls::Mutual | ServerTls::OptionalMutual))
}

/// Whether the server expects what the sidecar sends, so that the sidecar has nothing to report.
fn fits(front: &InboundListener, declared: PortProtocol, dial: &UpstreamTls) -> bool {
    match front {
        InboundListener::Sidecar { mode, protocol, .. } => {
            *protocol == declared && !(*mode == MtlsMode::Strict && *dial == UpstreamTls::Plain)
        }
        InboundListener::Bare { .. } => true,
        InboundListener::Gateway(_) => false,
    }
}

/// Whether the request has a header that a sidecar removes on its way out.
pub(super) fn rewrites_headers(probe: &Probe) -> bool {
    probe.headers.iter().any(|(name, _)| is_rewritten(name))
}

pub(crate) fn is_rewritten(header: &str) -> bool {
    header.starts_with("x-envoy-") || matches!(header, "x-forwarded-client-cert" | "referer")
}

/// Whether the request may be one that Envoy rejects. Such a probe is meant for the server, so it
/// is kept away from the caller's sidecar, which would stop it first.
pub(crate) fn may_be_malformed(probe: &Probe) -> bool {
    const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
    let plain = |text: &str, extra: &[u8]| {
        text.bytes().all(|byte| byte.is_ascii_alphanumeric() || extra.contains(&byte))
    };
    let escapes_are_plain = probe.path.split('%').skip(1).all(|rest| {
        let code = rest.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        code.is_some_and(|code| code != 0)
    });
    let printable = |value: &str| value.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    probe.protocol.is_http()
        && !(METHODS.contains(&&*probe.method)
            && plain(&probe.path, b"-._~!$&'()*+,;=:@/?%\\")
            && escapes_are_plain
            && probe.headers.len() < 90
            && !probe
                .headers
                .iter()
                .any(|(name, value)| &**name == "x-forwarded-proto" && value.is_empty())
            && plain(&probe.host, b"-._:")
            && probe.headers.iter().all(|(_, value)| printable(value) && value.trim() == &**value))
}
