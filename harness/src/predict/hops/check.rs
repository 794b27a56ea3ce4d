//! The request by which a proxy asks its authorizer, on its way through that one's own sidecar.

use super::InFlight;
use crate::input::objects::ExtensionProvider;
use crate::mesh::{Workload, WorkloadKind};
use crate::model::{AUTHORIZER_METHOD, Call, Caller, CertState, Headers, Probe, Protocol, Text};
use crate::predict::outbound::Forwarder;
use crate::predict::{Attributes, Sender};

impl<'m: 'r, 'r> InFlight<'_, 'm, 'r> {
    /// The status that the `asker` gets in place of its authorizer's, if the check does not arrive.
    pub(super) fn stopped_check(
        &self,
        asker: &'r Workload,
        provider: &ExtensionProvider,
        seen: &Attributes,
    ) -> Option<u16> {
        let (mesh, name) = (self.predictor.mesh, &asker.short_name);
        let service = mesh.guarded_service(provider)?;
        let (protocol, method, path) = match provider.http.as_ref().zip(seen.http.as_ref()) {
            Some((http, request)) => {
                let path = format!("{}{}", http.path_prefix, request.path);
                (Protocol::Http1, request.method.clone(), path.into())
            }
            None => (Protocol::Grpc, "POST".into(), Text::from(AUTHORIZER_METHOD)),
        };
        let from = Caller {
            name: name.clone(),
            identity: Some(asker.identity.clone()),
            workload: Some(asker.id),
        };
        let check = Probe {
            from: from.into(),
            protocol,
            method,
            path,
            host: service.host.clone(),
            headers: Headers::default(),
            token: None,
            cert: CertState::Valid,
            call: Call::default().into(),
            ..self.probe.clone()
        };
        let mut flight =
            InFlight { behind_http: true, ..InFlight::new(self.predictor, &check, None) };
        let gateway = (asker.kind == WorkloadKind::Gateway).then_some(asker);
        let proxy = Forwarder { probe: &check, gateway, ..self.forwarder(asker) };
        let Some(upstream) = proxy.to_service(service, None, &mut flight.chance) else {
            return Some(503);
        };
        let endpoint =
            flight.connect(upstream, (name, true), Sender::Sidecar { knows_service: true });
        flight.deliver(endpoint).err()?.status
    }
}
