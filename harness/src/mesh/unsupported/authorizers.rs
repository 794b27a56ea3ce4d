//! What may keep a proxy's check from its authorizer.

use super::{Cause, Condition, Finder, OtherCallers, Unsupported, inbound};
use crate::input::objects::{ClientTlsMode, ExtensionProvider, ObjectName, PortProtocol};
use crate::mesh::{Service, Workload, WorkloadKind};

impl Finder<'_> {
    pub(super) fn authorizers(&mut self) {
        let mesh = self.mesh;
        for provider in mesh.config.providers.values() {
            let Some(service) = mesh.provider_service(provider) else { continue };
            let asks = |pod: &&Workload| {
                pod.policies
                    .iter()
                    .flat_map(|policy| &policy.provider)
                    .any(|name| name.value == provider.name)
            };
            let found = |cause, condition| {
                let name = ObjectName {
                    name: Some(provider.name.clone()),
                    ..ObjectName::of_setting("ExtensionProvider", None)
                };
                inbound(condition, Unsupported::new(name, &provider.span, cause))
            };
            for asker in mesh.workloads.iter().filter(asks) {
                if let Some(why) = self.defect_of_cluster(asker, provider, service) {
                    self.add_for(
                        found(Cause::Shape(why), Condition::NeedsCheck),
                        OtherCallers::None,
                        [asker.id],
                    );
                }
            }
            let enforce = [WorkloadKind::Sidecar, WorkloadKind::Ambient];
            if service.endpoints.iter().any(|pod| enforce.contains(&mesh[pod.workload].kind))
                && mesh.guarded_service(provider).is_none()
            {
                let condition = Condition::CheckIsStopped(provider.name.as_str().into());
                self.add(found(Cause::GuardedAuthorizer, condition), OtherCallers::None, |pod| {
                    asks(&pod)
                });
            }
        }
    }

    /// The stand-in authorizer answers any check, where a real one would get none.
    fn defect_of_cluster(
        &self,
        asker: &Workload,
        provider: &ExtensionProvider,
        service: &Service,
    ) -> Option<&'static str> {
        let (mesh, scope) = (self.mesh, self.mesh.scope_of(asker));
        if !scope.has_cluster(service) {
            return mesh
                .routes
                .leading_sidecars_to(&service.host)
                .map(|_| "names a Service that the proxy can have only through a route");
        }
        let rule = scope.destination_rule(service);
        let has_no_sidecar = || {
            service.endpoints.iter().any(|pod| mesh[pod.workload].kind == WorkloadKind::Unmeshed)
        };
        let keeps_address = service.keeps_address && asker.kind != WorkloadKind::Gateway
            || rule.is_some_and(|rule| rule.passes_through(service.port));
        let sends_mtls = rule
            .and_then(|rule| rule.tls_on(service.port))
            .is_some_and(|tls| tls.mode == ClientTlsMode::IstioMutual);
        let speaks_http2 = matches!(service.protocol, PortProtocol::Grpc | PortProtocol::Http2);
        let defects = [
            (
                keeps_address,
                "names a headless or PASSTHROUGH service, for which a check has no address to keep",
            ),
            (
                provider.http.is_none() && !speaks_http2,
                "speaks gRPC to a port that is not declared as gRPC or HTTP/2",
            ),
            (sends_mtls && has_no_sidecar(), "is sent Istio's mTLS, and has no sidecar"),
        ];
        defects.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why)
    }
}
