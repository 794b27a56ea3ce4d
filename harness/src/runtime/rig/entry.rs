//! Where and how a probe's connection enters the rig.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use super::builder::Pins;
use super::entry_listener::proxy_header;
use super::skip_sidecar::{SidecarTls, SkippedSidecar, skip};
use super::{ListenerId, RigBuilder};
use crate::model::{
    ApplicationTls, Fault, FaultKind, Probe, Protocol, SidecarUse, TargetKind, Text, WorkloadId,
};

/// When the client connects in place of a caller's sidecar, which lets requests share a connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum SkipSidecars {
    #[default]
    WherePossible,
    /// `--every-hop`: only for a probe that is meant for the server.
    ForServerOnly,
    Never,
}

/// All that makes one connection differ from another. Probes with equal entries can share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ConnectionEntry {
    pub listener: ListenerId,
    /// The workload that the listener belongs to.
    pub workload: Text,
    /// That workload again, if it shares the listener with others.
    pub shared_by: Option<WorkloadId>,
    /// The addresses that the listener sees.
    pub source: IpAddr,
    pub destination: SocketAddr,
    pub skipped_sidecar: Option<SkippedSidecar>,
    pub application_tls: Option<ApplicationTls>,
    pub protocol: Protocol,
    pub goal: Goal,
}

/// What a probe's answer is worded by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Goal {
    /// The workloads that it is meant to reach or, if they are gateways, to cross. With none, any
    /// will do.
    pub workloads: Vec<Text>,
    /// Whether `to` is the name of a workload.
    pub is_named: bool,
    /// As [`Probe::watched`].
    pub watched: Option<Arc<[Text]>>,
}

impl ConnectionEntry {
    /// The mTLS that the client has to do itself, because no listener stands for its sidecar.
    pub fn sidecar_tls(&self) -> Option<&SidecarTls> {
        self.skipped_sidecar.as_ref()?.tls.as_ref()
    }

    /// The bytes that open a connection of that number.
    pub fn proxy_header(&self, connection: u32) -> io::Result<Vec<u8>> {
        proxy_header(connection, self.listener, self.source, self.destination)
    }
}

impl RigBuilder<'_> {
    /// Loads every listener that the probe at `position` of the configs' list can cross.
    pub fn entry(
        &mut self,
        position: usize,
        probe: &Probe,
        skipping: SkipSidecars,
    ) -> Result<ConnectionEntry, Fault> {
        let (configs, network, pins) = (self.configs, self.network, Pins::of(probe));
        let missing = |what: &str| {
            let message =
                format!("the rig has no {what} for {} -> {}", probe.from.name, probe.to.name);
            Fault::new(FaultKind::Unexplained, message)
        };
        self.brings_tls |= probe.call.tls.is_some();
        let meant = probe.to.workloads().iter().filter(|_| probe.to.kind != TargetKind::Anywhere);
        let goal = Goal {
            workloads: meant.map(|id| network[*id].name.clone()).collect(),
            is_named: probe.to.kind == TargetKind::Workload,
            watched: probe.watched.clone().filter(|_| probe.protocol.is_http()),
        };
        let entry = |listener, workload: &Text, destination, skipped_sidecar| ConnectionEntry {
            listener,
            workload: workload.clone(),
            shared_by: None,
            source: probe.ip,
            destination,
            skipped_sidecar,
            application_tls: probe.call.tls.clone(),
            protocol: probe.protocol,
            goal: goal.clone(),
        };

        let (server, skipped_sidecar) = match configs.caller_of[position] {
            None => (
                network.resolve(pins.dialled, &pins.preferred()).ok_or_else(|| missing("host"))?,
                None,
            ),
            Some(caller) => {
                let config = &configs.callers[caller as usize];
                let listener =
                    config.outbound_listener(pins.dialled).ok_or_else(|| missing("listener"))?;
                let may_skip = match probe.call.sidecar {
                    SidecarUse::Required => false,
                    SidecarUse::Optional => skipping == SkipSidecars::WherePossible,
                    SidecarUse::Skipped => skipping != SkipSidecars::Never,
                };
                match may_skip.then(|| skip(self, config, listener, probe, &pins)).flatten() {
                    Some((server, sidecar)) => (server, Some(sidecar)),
                    None => {
                        let id = self.outbound(caller, listener, probe.client_cert(), &pins)?;
                        return Ok(entry(id, &probe.from.name, pins.dialled, None));
                    }
                }
            }
        };
        let host = &network[server.workload];
        let destination = SocketAddr::new(host.visible_address(pins.ipv6), server.port);
        let shared = self.shared_inbound(server, &pins)?;
        let listener = shared.map_or_else(|| self.inbound(server, &pins), Ok)?;
        let shared_by = shared.map(|_| server.workload);
        Ok(ConnectionEntry {
            shared_by,
            ..entry(listener, &host.name, destination, skipped_sidecar)
        })
    }
}
