//! One long-lived Envoy, on which cases run one after another.

use std::sync::Arc;

use super::access_log::AccessLog;
use super::client::Clients;
use super::sender::Sender;
use super::{Observations, Progress};
use crate::mesh::{Mesh, Routes};
use crate::model::{Counters, EnvoyInfo, Fault, FaultKind, Probe};
use crate::runtime::envoy::{Bootstrap, Envoy, Launcher, NEEDED_STATS};
use crate::runtime::identity::Keys;
use crate::runtime::rig::{self, CaseId, Rig};

/// Dropping it kills its Envoy.
pub(crate) struct LoadedEnvoy {
    pub(super) envoy: Envoy,
    pub(super) ledger: AccessLog,
    pub(super) keys: Arc<Keys>,
    cases: u64,
    /// The most listeners that a case has had, up to a number whose clusters cost little to keep.
    slots: usize,
    sound: bool,
}

impl LoadedEnvoy {
    pub async fn start(launcher: &Launcher, keys: Arc<Keys>) -> Result<Self, Fault> {
        let boot = Bootstrap {
            bootstrap: rig::bootstrap(NEEDED_STATS),
            entry_listener: rig::entry_listener(),
        };
        let mut envoy = launcher.start(&boot).await?;
        let ledger = AccessLog::new(envoy.take_log());
        Ok(Self { envoy, ledger, keys, cases: 0, slots: 0, sound: true })
    }

    pub fn info(&self) -> &EnvoyInfo {
        self.envoy.info()
    }

    /// Whether another case may run on it.
    pub fn is_sound(&self) -> bool {
        self.sound
    }

    pub async fn observe(
        &mut self,
        mesh: &Mesh,
        probes: &[&Probe],
        routes: &Routes,
        progress: Progress<'_>,
    ) -> Observations {
        let observed = match self.load(mesh, routes).await {
            Ok(rig) => self.send(mesh, probes, routes, &rig, progress).await,
            Err(fault) => Err(fault),
        };
        let observed = observed.unwrap_or_else(|fault| Observations::none(probes.len(), fault));
        let fault = observed.counters.as_ref().err();
        self.sound = fault.is_none_or(|fault| fault.kind == FaultKind::Rejected);
        observed
    }

    /// Replaces the previous case's listeners with those of `routes`.
    pub(super) async fn load(&mut self, mesh: &Mesh, routes: &Routes) -> Result<Rig, Fault> {
        self.cases += 1;
        let rig = Rig::build(mesh, &routes.distinct, &self.keys, CaseId(self.cases), self.slots)?;
        self.slots = self.slots.max(rig.listeners.len()).min(16);
        self.envoy.apply(&rig.clusters, &rig.listeners).await?;
        self.ledger.begin(CaseId(self.cases));
        Ok(rig)
    }

    async fn send(
        &mut self,
        mesh: &Mesh,
        probes: &[&Probe],
        routes: &Routes,
        rig: &Rig,
        progress: Progress<'_>,
    ) -> Result<Observations, Fault> {
        let clients = Clients::new(mesh, routes, probes, &self.keys)?;
        let sender = Sender::new(self.envoy.door(), rig, routes, probes, &clients, progress);
        Ok(match sender.run(&mut self.ledger).await {
            Ok(probes) => Observations { probes, counters: self.counters().await },
            // Whatever Envoy said before it broke, nothing of this case is reported as its verdict.
            Err(fault) => {
                Observations::none(probes.len(), self.envoy.exit_fault().await.unwrap_or(fault))
            }
        })
    }

    /// The loaded case's RBAC counters.
    pub(super) async fn counters(&self) -> Result<Counters, Fault> {
        let all = self.envoy.counters("").await?;
        let ours =
            |(name, total): (String, u64)| Some((CaseId(self.cases).read_counter(&name)?, total));
        Ok(all.into_iter().filter_map(ours).collect())
    }
}
