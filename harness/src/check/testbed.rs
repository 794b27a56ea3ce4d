//! Where probes are observed: on Envoys, with the config of a real istiod or of the built-in translation.

use std::sync::Arc;

use crate::mesh::Mesh;
use crate::model::{Fault, Probe, Programs, ProxyConfigs};
use crate::runtime::launch::Spec;
use crate::runtime::observe::{Gathering, Observations, Progress};
use crate::runtime::{EnvoyPool, SkipSidecars};
use crate::xds::istiod::{Flags, Istiod};
use crate::xds::{self, Hosts};

/// What a user asks for.
#[derive(Clone)]
pub(crate) struct TestbedSpec {
    pub envoy: Spec,
    /// Absent for the built-in translation.
    pub istiod: Option<Spec>,
    pub istiod_flags: Flags,
}

pub(crate) struct Testbed {
    pub spec: TestbedSpec,
    pub envoys: Arc<EnvoyPool>,
    /// Or the reason why it could not start, which every case then reports.
    istiod: Option<Result<Istiod, Fault>>,
}

impl Testbed {
    /// Fetches or builds the programs if need be, and starts them.
    pub fn start(spec: TestbedSpec) -> Self {
        let envoys = EnvoyPool::start(spec.envoy.clone()).into();
        let istiod =
            spec.istiod.as_ref().map(|istiod| Istiod::start(istiod, spec.istiod_flags.clone()));
        Self { spec, envoys, istiod }
    }

    /// The same Envoys with the built-in translation.
    pub fn without_istiod(&self) -> Self {
        let spec = TestbedSpec { istiod: None, istiod_flags: Flags::new(), ..self.spec.clone() };
        Self { spec, envoys: self.envoys.clone(), istiod: None }
    }

    /// Why it did not start, if it did not.
    pub fn fault(&self) -> Option<&Fault> {
        self.envoys.fault().or(self.istiod.as_ref().and_then(|istiod| istiod.as_ref().err()))
    }

    pub fn istiod(&self) -> Option<&Istiod> {
        self.istiod.as_ref()?.as_ref().ok()
    }

    pub fn programs(&self) -> Programs {
        Programs {
            envoy_spec: Some(self.spec.envoy.to_string()),
            envoy: self.envoys.info().cloned(),
            istiod_spec: self.spec.istiod.as_ref().map(Spec::to_string),
            istiod: self.istiod().map(|istiod| istiod.info.clone()),
        }
    }

    pub fn proxy_configs(
        &self,
        mesh: &Mesh,
        probes: &[&Probe],
        hosts: Hosts,
    ) -> Result<ProxyConfigs, Fault> {
        self.fault().cloned().map_or(Ok(()), Err)?;
        xds::proxy_configs(self.istiod(), mesh, probes, hosts)
    }

    /// What Envoy does with the probes, when it runs the configs of the proxies that they can cross.
    pub fn observe(
        &self,
        mesh: &Mesh,
        probes: &[&Probe],
        skipping: SkipSidecars,
        progress: Progress,
    ) -> Observations {
        // Only the built-in translation is known to leave a request as it is.
        let skipping = match (skipping, &self.istiod) {
            (SkipSidecars::WherePossible, Some(_)) => SkipSidecars::ForServerOnly,
            _ => skipping,
        };
        let observe_all = || {
            let mut all = Gathering::new(probes.len());
            for batch in xds::batches(mesh, probes, self.istiod.is_none()) {
                let probes: Vec<_> = batch.iter().map(|position| probes[*position]).collect();
                let configs = self.proxy_configs(mesh, &probes, Hosts::OfTheProbes)?;
                let configs = (configs, &mesh.network);
                all.add(&batch, self.envoys.observe(configs, &probes, skipping, progress))?;
            }
            Ok(super::network_policy::apply(&self.envoys, mesh, probes, all.finish()))
        };
        observe_all().unwrap_or_else(|fault| Observations::none(probes.len(), fault))
    }
}

impl TestbedSpec {
    /// The flags that ask for its istiod.
    pub fn istiod_arguments(&self) -> Vec<String> {
        let flags = self
            .istiod_flags
            .iter()
            .map(|(name, value)| ["--istiod-env".into(), format!("{name}={value}")]);
        let named = self.istiod.iter().map(|spec| ["--istiod".into(), spec.to_string()]);
        named.chain(flags.filter(|_| self.istiod.is_some())).flatten().collect()
    }

    /// The flags that ask for all of it.
    pub fn arguments(&self) -> Vec<String> {
        [vec!["--envoy".into(), self.envoy.to_string()], self.istiod_arguments()].concat()
    }
}
