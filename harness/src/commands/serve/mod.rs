//! A case's Envoy, kept up behind plain loopback ports for requests that are sent by hand.
//!
//! No prediction is made here: all that is reported comes from Envoy's record.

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

use crate::check::PreparedCase;
use crate::model::source::Diagnostic;
use crate::model::{EnvoyInfo, Fault, FaultKind};
use crate::runtime::identity::Keys;
use crate::runtime::observe::{LiveLog, LiveRequest, LoadedEnvoy};

/// What there is to tell the user.
pub(crate) enum Event<'a> {
    /// Every port takes connections.
    Ready(Ready<'a>),
    Seen(&'a ServedPort, LiveRequest),
}

/// What is being served, and how to try it.
pub(crate) struct Ready<'a> {
    envoy: &'a EnvoyInfo,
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

/// Serves until it is dropped or Envoy fails.
pub(crate) async fn serve(
    subject: &PreparedCase,
    (bench, keys): (&mut LoadedEnvoy, &Keys),
    folder: &Folder,
    mut tell: impl FnMut(Event),
) -> Result<Infallible, Stopped> {
    let (served, envoy) = (ServedPorts::of(subject), bench.info().clone());
    let mut watch = LiveLog::begin(bench, &subject.mesh, &served.routes).await?;
    let (mut listeners, mut ports) = (Vec::new(), Vec::new());
    for _ in &served.entrances {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        ports.push(listener.local_addr()?.port());
        listeners.push(listener);
    }

    let mut writer = commands::CommandWriter::new(&subject.mesh, keys, folder);
    let examples = (served.items.iter())
        .map(|item| writer.example(item, &served.routes.distinct[item.route], ports[item.entrance]))
        .collect::<Result<_, _>>()?;
    let config = json!({"clusters": watch.rig.clusters, "listeners": watch.rig.listeners});
    writer.save(config)?;
    tell(Event::Ready(Ready { envoy: &envoy, folder, examples, left_out: served.left_out }));

    let mut relays = JoinSet::new();
    loop {
        let callers = select_all(listeners.iter().map(|listener| Box::pin(listener.accept())));
        tokio::select! {
            (accepted, index, _) = callers => {
                let (entrance, (caller, _)) = (&served.entrances[index], accepted?);
                let (number, preamble) = watch.admit(index, entrance.route, entrance.addresses)?;
                let relayed = relay::carry(caller, watch.door(), preamble);
                relays.spawn(async move { (number, relayed.await) });
            }
            Some(Ok((number, traffic))) = relays.join_next() => {
                watch.ended(number, traffic.tls_met_plaintext());
            }
            waited = watch.wait() => waited?,
        }
        for sighting in watch.sightings().await? {
            tell(Event::Seen(&served.entrances[sighting.entrance], sighting));
        }
    }
}
