//! Which ext_authz providers istiod accepts, and which of them a proxy can call.

use super::{Mesh, Service, Workload, WorkloadKind, covers};
use crate::input::objects::{
    Action, Attribute, ExtensionProvider, HttpProvider, PortProtocol, is_dns_label,
};

impl ExtensionProvider {
    /// The `service` without its namespace.
    pub fn host(&self) -> &str {
        self.service.split_once('/').map_or(&self.service, |(_, host)| host)
    }

    /// The namespace of the `service`, where its name tells it.
    pub fn namespace(&self) -> Option<&str> {
        let short = self.host().strip_suffix(".svc.cluster.local");
        let in_name = short.and_then(|short| short.split_once('.')).map(|parts| parts.1);
        self.service.split_once('/').map(|parts| parts.0).or(in_name)
    }
}

impl Mesh {
    /// The port of the provider's service, if that is in the input.
    pub fn provider_service(&self, provider: &ExtensionProvider) -> Option<&Service> {
        self.registry
            .named(provider.host())
            .find(|service| u32::from(service.port) == provider.port)
    }

    /// Whether the workload's proxy has the cluster that its ext_authz filter names. istiod checks
    /// only that the host exists, so a port that the Service lacks, or a Service that the proxy does
    /// not see, fails each check. See `LookupCluster` in istio/pilot/pkg/model/extensions.go.
    pub fn reaches_provider(&self, workload: &Workload, provider: &ExtensionProvider) -> bool {
        let (scope, host) = (self.scope_of(workload), provider.host());
        if self.registry.named(host).next().is_some() {
            return self
                .provider_service(provider)
                .is_some_and(|service| scope.has_cluster(service));
        }
        // A service that is not in the input is taken to exist, in a namespace that the proxy
        // imports it from unless its name tells otherwise.
        let port = u16::try_from(provider.port).unwrap_or_default();
        scope.has_egress_host(provider.namespace(), port, |pattern| covers(pattern, host))
    }

    /// Whether its host is in several namespaces, of which it names none. istiod then rejects it.
    pub(super) fn has_ambiguous_host(&self, provider: &ExtensionProvider) -> bool {
        let mut namespaces =
            self.registry.named(&provider.service).map(|service| &service.namespace);
        namespaces.next().is_some_and(|first| namespaces.any(|other| other != first))
    }

    /// Whether the provider names a Service of the input as DNS would find it. istiod knows only the
    /// full name, and so rejects the provider.
    pub(super) fn has_short_name(&self, provider: &ExtensionProvider) -> bool {
        let host = provider.host();
        let mut namesakes = self.registry.called(host.split('.').next().unwrap_or_default());
        self.registry.named(host).next().is_none()
            && namesakes.any(|service| service.host.starts_with(&format!("{host}.")))
    }

    /// The provider's Service, if its checks are sent through the sidecar of its one workload. They
    /// are where that sidecar has policies, and these read only what a check is known to carry.
    pub fn guarded_service(&self, provider: &ExtensionProvider) -> Option<&Service> {
        use Attribute::{Method, Namespace, Path, Port, Principal, ServiceAccount, TrustDomain};
        let service = self.provider_service(provider)?;
        let [endpoint] = service.endpoints[..] else { return None };
        let pod = &self[endpoint.workload];
        let fits = match provider.http {
            Some(_) => service.protocol == PortProtocol::Http,
            None => matches!(service.protocol, PortProtocol::Grpc | PortProtocol::Http2),
        };
        let known = [Principal, ServiceAccount, TrustDomain, Namespace, Method, Path, Port];
        let rules = pod.policies.iter().flat_map(|policy| &policy.rules);
        let is_modelled = fits
            && !service.keeps_address
            && self.waypoint_of(service).is_none()
            && pod.kind == WorkloadKind::Sidecar
            && pod.inbound.get(&endpoint.port) == Some(&service.protocol)
            && self.network[pod.id].intercepted.contains(endpoint.port)
            && pod.jwt_rules.is_empty()
            && pod.policies.iter().all(|policy| policy.action != Action::Custom)
            && rules
                .flat_map(|rule| rule.constraints())
                .all(|part| known.contains(&part.attribute));
        (is_modelled && !pod.policies.is_empty()).then_some(service)
    }
}

/// Why istiod would reject a provider, assuming that its service exists. See
/// `processExtensionProvider` in istio/pilot/pkg/security/authz/builder/extauthz.go.
pub(crate) fn provider_defect(provider: &ExtensionProvider) -> Option<&'static str> {
    let status = provider.status_on_error.as_deref().filter(|status| !status.is_empty());
    let http = provider.http.as_ref();
    let checks = [
        (is_dns_label(&provider.name), "its name is not a DNS label"),
        ((1..=65_535).contains(&provider.port), "its port is not from 1 to 65535"),
        (is_service(&provider.service), "its service is not `HOST` or `NAMESPACE/HOST`"),
        (status.is_none_or(is_envoy_status), "its statusOnError is no status that Envoy knows"),
        (http.is_none_or(|http| is_path_prefix(&http.path_prefix)), "its pathPrefix is not a path"),
        (!http.is_some_and(has_lone_star), "one of its header lists contains a lone `*`"),
    ];
    checks.into_iter().find(|(holds, _)| !holds).map(|(_, defect)| defect)
}

fn is_service(service: &str) -> bool {
    let is_name = |part: &str| {
        !part.is_empty()
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-*".contains(&byte))
    };
    service.splitn(2, '/').all(is_name)
}

/// The members of Envoy's `StatusCode` enum.
fn is_envoy_status(text: &str) -> bool {
    matches!(
        text.parse::<u16>(),
        Ok(
            0
            | 100
            | 200..=208
            | 226
            | 300..=305
            | 307
            | 308
            | 400..=417
            | 421..=424
            | 426
            | 428
            | 429
            | 431
            | 500..=508
            | 510
            | 511,
        )
    )
}

fn is_path_prefix(prefix: &str) -> bool {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let path = prefix.split_once('?').map_or(prefix, |(path, _)| path);
    prefix.is_empty()
        || (prefix.starts_with('/')
            && !prefix.contains(|c: char| c.is_ascii_control())
            && path.split('%').skip(1).all(is_escape))
}

fn has_lone_star(http: &HttpProvider) -> bool {
    let lists = [
        &http.include_request_headers,
        &http.include_headers,
        &http.to_upstream_on_allow,
        &http.to_downstream_on_deny,
        &http.to_downstream_on_allow,
    ];
    lists.into_iter().flatten().any(|name| name == "*")
}
