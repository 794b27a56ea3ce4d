//! The TLS that a proxy starts towards a service: its DestinationRule's, or else auto mTLS.

use std::net::IpAddr;

use super::{Cluster, Endpoint};
use crate::input::objects::{ClientTls, ClientTlsMode, MtlsMode};
use crate::mesh::{AppliedRule, Mesh, Service, without_port};
use crate::model::{ClientCert, Identity, Text};

/// TLS that a proxy starts.
pub(in crate::predict) struct UpstreamTls {
    pub sni: Text,
    pub client_cert: Option<ClientCert>,
    /// Only for Istio's mTLS. Otherwise the server is checked against public roots.
    pub istio_servers: Option<AcceptedServers>,
}

/// The identities that a client of Istio's mTLS accepts, of whichever proxy answers it.
pub(in crate::predict) enum AcceptedServers {
    /// `subjectAltNames`. With none, any identity will do.
    Named(Vec<String>),
    Pods(Vec<Identity>),
}

impl AcceptedServers {
    pub fn has(&self, server: &Identity) -> bool {
        match self {
            Self::Named(names) => names.is_empty() || is_among(server, names),
            Self::Pods(identities) => identities.contains(server),
        }
    }
}

/// The proxy that connects.
pub(super) struct ClientProxy<'a> {
    pub mesh: &'a Mesh,
    pub client_cert: Option<ClientCert>,
    /// The request's Host, when the proxy reads HTTP.
    pub host_header: Option<&'a str>,
    /// Whether it connects to the address that its application dialled (an `ORIGINAL_DST` cluster),
    /// and so has no endpoint metadata.
    pub keeps_address: bool,
    pub subset_inherits_mode: bool,
}

impl ClientProxy<'_> {
    pub fn tls_towards(self, cluster: Cluster, endpoint: &Endpoint) -> Option<UpstreamTls> {
        let Cluster { service, rule } = cluster;
        let Some(settings) = rule.and_then(|rule| rule.tls_on(service.port)) else {
            let wanted = self.uses_auto_mtls(service, rule, endpoint);
            return wanted.then(|| self.istio_mutual(cluster, None));
        };
        let client_cert = match settings.mode {
            ClientTlsMode::Disable => return None,
            ClientTlsMode::IstioMutual => {
                return Some(self.istio_mutual(cluster, Some(settings)));
            }
            ClientTlsMode::Simple => None,
            ClientTlsMode::Mutual => self.client_cert,
        };
        let host = self.host_header.map(without_port);
        let host = host.filter(|host| host.trim_matches(['[', ']']).parse::<IpAddr>().is_err());
        let sni = settings.sni.as_deref().or(host).unwrap_or_default().into();
        Some(UpstreamTls { sni, client_cert, istio_servers: None })
    }

    /// Auto mTLS is off for a whole service if it is external, if its namespace's mode is DISABLE,
    /// or if it is headless or has a top-level PASSTHROUGH balancer and one of its pods has no sidecar. See
    /// `BestEffortInferServiceMTLSMode` in istio/pilot/pkg/model/push_context.go.
    ///
    /// Otherwise each endpoint needs a sidecar. If the DestinationRule has a top-level `tls`, it
    /// must be ISTIO_MUTUAL, even for a port whose own settings leave `tls` out. If not, the
    /// endpoint's port must not be DISABLE. See `checkMtlsEnabled` in
    /// istio/pilot/pkg/xds/endpoints/mtls_checker.go.
    fn uses_auto_mtls(
        &self,
        service: &Service,
        rule: Option<AppliedRule>,
        endpoint: &Endpoint,
    ) -> bool {
        let mesh = self.mesh;
        let pods = || service.endpoints.iter().map(|pod| &mesh[pod.workload]);
        if !mesh.config.auto_mtls
            || service.is_external
            || mesh.namespace_mtls(&service.namespace) == MtlsMode::Disable
            || (service.keeps_address || rule.is_some_and(AppliedRule::passes_through_at_top_level))
                && !pods().all(|pod| pod.has_istio_tls_mode())
        {
            return false;
        }
        // istiod does not know which ports are routed around the sidecar.
        let Endpoint { workload, address, .. } = endpoint;
        let inherited = rule
            .filter(|_| self.subset_inherits_mode)
            .and_then(|rule| rule.tls_of_rule(service.port));
        let takes_mtls = match rule.and_then(AppliedRule::top_level_tls).or(inherited) {
            Some(tls) => tls.mode == ClientTlsMode::IstioMutual,
            None => workload.mtls.on(address.port()) != MtlsMode::Disable,
        };
        self.keeps_address || workload.has_istio_tls_mode() && takes_mtls
    }

    fn istio_mutual(
        self,
        Cluster { service, rule }: Cluster,
        settings: Option<&ClientTls>,
    ) -> UpstreamTls {
        let sni = match settings.and_then(|settings| settings.sni.as_deref()) {
            Some(sni) => sni.into(),
            None => format!(
                "outbound_.{}_.{}_.{}",
                service.port,
                AppliedRule::subset_name(rule),
                service.host
            )
            .into(),
        };
        let mesh = self.mesh;
        let stated = settings.map(|settings| &settings.subject_alt_names);
        let servers = match stated.filter(|names| !names.is_empty()) {
            Some(names) => AcceptedServers::Named(names.clone()),
            None if service.is_external => {
                AcceptedServers::Named(service.subject_alt_names.clone())
            }
            // Secure naming: without `subjectAltNames`, the server must have the service account of
            // one of the Service's pods. See `buildUpstreamTLSSettings` in
            // istio/pilot/pkg/networking/core/cluster_tls.go.
            None => AcceptedServers::Pods(
                service.endpoints.iter().map(|pod| mesh[pod.workload].identity.clone()).collect(),
            ),
        };
        UpstreamTls { sni, client_cert: self.client_cert, istio_servers: Some(servers) }
    }
}

pub(in crate::predict) fn is_among(identity: &Identity, names: &[String]) -> bool {
    names.contains(&format!("spiffe://{identity}"))
}
