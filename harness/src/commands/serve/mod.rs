//! A case's Envoy, kept up behind plain loopback ports for requests that are sent by hand.
//!
//! Nothing is predicted here: everything that is reported comes from Envoy's access log.

pub(super) mod command;
mod commands;
mod folder;
mod ports;
mod relay;
pub(crate) mod view;

use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;

use futures_util::future::select_all;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

pub(crate) use folder::Folder;
use ports::{ServedPort, ServedPorts};

use crate::check::{PreparedCase, Testbed};
use crate::model::source::Diagnostic;
use crate::model::{Fault, FaultKind, Programs, ProxyConfigs};
use crate::runtime::identity::Keys;
use crate::runtime::observe::{LiveLog, LiveRequest, LoadedEnvoy, SignedTokens};
use crate::runtime::rig::RigBuilder;
use crate::xds::Hosts;

/// What there is to tell the user.
pub(crate) enum Event<'a> {
    /// Every port takes connections.
    Ready(Ready<'a>),
    Request(&'a ServedPort, Box<LiveRequest>),
}

/// What is being served, and how to try it.
pub(crate) struct Ready<'a> {
    programs: &'a Programs,
    folder: &'a Folder,
    examples: Vec<commands::Example<'a>>,
    /// How many probes have no example.
    left_out: usize,
}

/// Why serving ended.
pub(crate) enum Stopped {
    Folder(Diagnostic),
    Rig(Fault),
}

impl From<Fault> for Stopped {
    fn from(fault: Fault) -> Self {
        Self::Rig(fault)
    }
}

impl From<Diagnostic> for Stopped {
    fn from(error: Diagnostic) -> Self {
        Self::Folder(error)
    }
}

impl From<io::Error> for Stopped {
    fn from(error: io::Error) -> Self {
        Fault::new(FaultKind::Io, format!("cannot use a loopback port: {error}")).into()
    }
}

/// The configs that [`serve`] needs for a case.
pub(crate) fn proxy_configs(case: &PreparedCase, testbed: &Testbed) -> Result<ProxyConfigs, Fault> {
    let probes: Vec<_> = ports::choose(case).iter().map(|planned| &planned.probe).collect();
    testbed.proxy_configs(&case.mesh, &probes, Hosts::Any)
}

/// Serves until it is dropped or Envoy fails.
pub(crate) async fn serve(
    case: &PreparedCase,
    (configs, programs): (ProxyConfigs, &Programs),
    (loaded, keys): (&mut LoadedEnvoy, &Keys),
    folder: &Folder,
    mut report: impl FnMut(Event),
) -> Result<Infallible, Stopped> {
    let mesh = &case.mesh;
    let shown = ports::choose(case);
    let probes: Vec<_> = shown.iter().map(|planned| &planned.probe).collect();
    let load = |rig: &mut RigBuilder| ServedPorts::load(&shown, rig);
    let (mut log, served) = LiveLog::begin(loaded, (configs, &mesh.network), load).await?;
    let (mut listeners, mut numbers) = (Vec::new(), Vec::new());
    for _ in &served.ports {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        numbers.push(listener.local_addr()?.port());
        listeners.push(listener);
    }

    let tokens = SignedTokens::new(probes.iter().copied(), keys)?;
    let mut writer = commands::CommandWriter::new(mesh, keys, tokens, folder);
    let examples = served.probes.iter().map(|probe| writer.example(probe, numbers[probe.port]));
    let examples = examples.collect();
    writer.save(json!({"clusters": log.rig.clusters, "listeners": log.rig.listeners}))?;
    let left_out = case.plan.probes.len() - shown.len();
    report(Event::Ready(Ready { programs, folder, examples, left_out }));

    let mut relays = JoinSet::new();
    loop {
        let callers = select_all(listeners.iter().map(|listener| Box::pin(listener.accept())));
        tokio::select! {
            (accepted, port, _) = callers => {
                let (caller, _) = accepted?;
                let (number, header) = log.admit(port, &served.ports[port].entry)?;
                let relayed = relay::carry(caller, log.entry_address(), header);
                relays.spawn(async move { (number, relayed.await) });
            }
            Some(Ok((number, traffic))) = relays.join_next() => {
                log.ended(number, traffic.tls_met_plaintext());
            }
            waited = log.wait() => waited?,
        }
        for request in log.requests().await? {
            report(Event::Request(&served.ports[request.port], request.into()));
        }
    }
}
