//! One long-lived Envoy, on which cases run one after another.

use std::mem::take;
use std::sync::Arc;

use super::access_log::AccessLog;
use super::groups::{Group, groups};
use super::sender::Sender;
use super::turns::{Totals, turns};
use super::{Gathering, Observations, Progress, SignedTokens};
use crate::model::{Counters, EnvoyInfo, Fault, FaultKind, Network, Probe, ProxyConfigs};
use crate::runtime::envoy::{Bootstrap, Envoy, Launcher, NEEDED_STATS};
use crate::runtime::identity::Keys;
use crate::runtime::rig::{self, CaseId, CounterOwner, Rig, RigBuilder, RigOptions, SkipSidecars};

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

    /// `configs` must have been made for these probes. Those that are sent to one workload first
    /// should stand together.
    pub async fn observe(
        &mut self,
        (mut configs, network): (ProxyConfigs, &Network),
        probes: &[&Probe],
        skipping: SkipSidecars,
        progress: Progress<'_>,
    ) -> Observations {
        rig::strip(&mut configs);
        let (mut all, mut unsent) = (Gathering::new(probes.len()), 0..probes.len());
        let sent = async {
            while !unsent.is_empty() {
                let entries = |rig: &mut RigBuilder| groups(rig, probes, &mut unsent, skipping);
                let (mut rig, groups) = self.build((&configs, network), false, entries)?;
                if unsent.is_empty() {
                    configs = ProxyConfigs::default();
                }
                self.apply(&mut rig).await?;
                if let Err(fault) = self.send(&rig, &groups, probes, progress, &mut all).await {
                    return Err(self.envoy.exit_fault().await.unwrap_or(fault));
                }
            }
            Ok(())
        };
        let Err(fault) = sent.await else { return all.finish() };
        self.is_healthy = matches!(fault.kind, FaultKind::Rejected | FaultKind::Unsupported);
        // After a failure none of this case's results are reported, not even the earlier ones.
        Observations::none(probes.len(), fault)
    }

    /// Replaces the previous case's listeners with those that `add_entries` needs.
    pub(super) async fn load<T>(
        &mut self,
        (mut configs, network): (ProxyConfigs, &Network),
        is_by_hand: bool,
        add_entries: impl FnOnce(&mut RigBuilder) -> Result<T, Fault>,
    ) -> Result<(Rig, T), Fault> {
        rig::strip(&mut configs);
        let (mut rig, entries) = self.build((&configs, network), is_by_hand, add_entries)?;
        self.apply(&mut rig).await?;
        Ok((rig, entries))
    }

    fn build<T>(
        &mut self,
        (configs, network): (&ProxyConfigs, &Network),
        is_by_hand: bool,
        add_entries: impl FnOnce(&mut RigBuilder) -> Result<T, Fault>,
    ) -> Result<(Rig, T), Fault> {
        self.cases += 1;
        let (case, min_listeners) = (CaseId(self.cases), self.listeners.min(MAX_SPARE_LISTENERS));
        let options = RigOptions { case, min_listeners, is_by_hand };
        let mut builder = RigBuilder::new(configs, network, &self.keys, options);
        let entries = add_entries(&mut builder)?;
        Ok((builder.finish()?, entries))
    }

    /// Moves the rig's listeners and clusters to Envoy.
    async fn apply(&mut self, rig: &mut Rig) -> Result<(), Fault> {
        self.listeners = self.listeners.max(rig.listeners.len());
        self.envoy.apply(&take(&mut rig.clusters), &take(&mut rig.listeners)).await?;
        self.log.begin(CaseId(self.cases));
        Ok(())
    }

    async fn send(
        &mut self,
        rig: &Rig,
        groups: &[Group],
        probes: &[&Probe],
        progress: Progress<'_>,
        all: &mut Gathering,
    ) -> Result<(), Fault> {
        let sent = groups.iter().flat_map(|group| &group.probes).map(|at| probes[*at]);
        let sender = Sender {
            address: self.envoy.entry_address(),
            rig,
            keys: &self.keys,
            probes,
            tokens: SignedTokens::new(sent, &self.keys)?,
            progress,
            next_connection: self.log.next_connection.into(),
        };
        let mut before = Totals::new();
        for turn in turns(groups) {
            sender.run(&turn.groups, &mut self.log, &mut all.probes).await?;
            let after = self.totals().await?;
            turn.count(&before, &after, &mut all.counters);
            before = after;
        }
        Ok(())
    }

    /// The RBAC counters of the loaded case's workloads, where they share no listener.
    pub(super) async fn counters(&self) -> Result<Counters, Fault> {
        let own = |((owner, name), total)| match owner {
            CounterOwner::Workload(id) => Some(((id, name), total)),
            CounterOwner::Shared(_) => None,
        };
        Ok(self.totals().await?.into_iter().filter_map(own).collect())
    }

    async fn totals(&self) -> Result<Totals, Fault> {
        let all = self.envoy.counters("").await?;
        let ours =
            |(name, total): (String, u64)| Some((CaseId(self.cases).read_counter(&name)?, total));
        Ok(all.into_iter().filter_map(ours).collect())
    }
}
