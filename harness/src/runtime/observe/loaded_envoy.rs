//! One long-lived Envoy, on which cases run one after another.

use std::sync::Arc;

use super::access_log::AccessLog;
use super::groups::{Group, groups};
use super::sender::Sender;
use super::{Observations, Progress, SignedTokens};
use crate::model::{Counters, EnvoyInfo, Fault, FaultKind, Network, Probe, ProxyConfigs};
use crate::runtime::envoy::{Bootstrap, Envoy, Launcher, NEEDED_STATS};
use crate::runtime::identity::Keys;
use crate::runtime::rig::{self, CaseId, Rig, RigBuilder, RigOptions, SkipSidecars};

/// The most listeners for which a case gets clusters that it may not need. More would cost more
/// than they save.
const MAX_SPARE_LISTENERS: usize = 16;

/// Dropping it kills its Envoy.
pub(crate) struct LoadedEnvoy {
    pub(super) envoy: Envoy,
    pub(super) log: AccessLog,
    keys: Arc<Keys>,
    cases: u64,
    /// The most listeners that a case has had.
    listeners: usize,
    is_healthy: bool,
}

impl LoadedEnvoy {
    pub async fn start(launcher: &Launcher, keys: Arc<Keys>) -> Result<Self, Fault> {
        let (bootstrap, entry_listener) = (rig::bootstrap(NEEDED_STATS), rig::entry_listener());
        let mut envoy = launcher.start(&Bootstrap { bootstrap, entry_listener }).await?;
        let log = AccessLog::new(envoy.take_log());
        Ok(Self { envoy, log, keys, cases: 0, listeners: 0, is_healthy: true })
    }

    pub fn info(&self) -> &EnvoyInfo {
        self.envoy.info()
    }

    /// Whether another case may run on it.
    pub fn is_healthy(&self) -> bool {
        self.is_healthy
    }

    /// `configs` must have been made for these probes.
    pub async fn observe(
        &mut self,
        (configs, network): (ProxyConfigs, &Network),
        probes: &[&Probe],
        skipping: SkipSidecars,
        progress: Progress<'_>,
    ) -> Observations {
        let loaded = self.load((configs, network), false, |rig| groups(rig, probes, skipping));
        let observed = match loaded.await {
            Ok((mut rig, groups)) => {
                // Envoy has its own copy now.
                (rig.listeners, rig.clusters) = Default::default();
                self.send(&rig, &groups, probes, progress).await
            }
            Err(fault) => Err(fault),
        };
        let observed = observed.unwrap_or_else(|fault| Observations::none(probes.len(), fault));
        let fault = observed.counters.as_ref().err();
        self.is_healthy = fault
            .is_none_or(|fault| matches!(fault.kind, FaultKind::Rejected | FaultKind::Unsupported));
        observed
    }

    /// Replaces the previous case's listeners with those that `add_entries` needs.
    pub(super) async fn load<T>(
        &mut self,
        (mut configs, network): (ProxyConfigs, &Network),
        request_columns: bool,
        add_entries: impl FnOnce(&mut RigBuilder) -> Result<T, Fault>,
    ) -> Result<(Rig, T), Fault> {
        self.cases += 1;
        let (case, min_listeners) = (CaseId(self.cases), self.listeners.min(MAX_SPARE_LISTENERS));
        let options = RigOptions { case, min_listeners, request_columns };
        rig::strip(&mut configs);
        let mut builder = RigBuilder::new(&configs, network, &self.keys, options);
        let entries = add_entries(&mut builder)?;
        let rig = builder.finish()?;
        drop(configs);
        self.listeners = self.listeners.max(rig.listeners.len());
        self.envoy.apply(&rig.clusters, &rig.listeners).await?;
        self.log.begin(case);
        Ok((rig, entries))
    }

    async fn send(
        &mut self,
        rig: &Rig,
        groups: &[Group],
        probes: &[&Probe],
        progress: Progress<'_>,
    ) -> Result<Observations, Fault> {
        let sender = Sender {
            address: self.envoy.entry_address(),
            rig,
            keys: &self.keys,
            probes,
            tokens: SignedTokens::new(probes.iter().copied(), &self.keys)?,
            progress,
            next_connection: self.log.next_connection.into(),
        };
        Ok(match sender.run(groups, &mut self.log).await {
            Ok(probes) => Observations { probes, counters: self.counters().await },
            // After a failure none of this case's results are reported, not even the earlier ones.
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
