//! A pool of long-lived Envoys of one kind, behind a blocking interface.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tokio::runtime::Runtime;

use super::SkipSidecars;
use super::launch::{Spec, interrupt};
use crate::model::{EnvoyInfo, Fault, Network, Probe, ProxyConfigs};
use crate::runtime::envoy::Launcher;
use crate::runtime::identity::Keys;
use crate::runtime::observe::{LoadedEnvoy, Observations, Progress};

/// Starts an Envoy for each thread that uses it at once, and stops them all when dropped.
pub(crate) struct EnvoyPool {
    /// Or the reason why no Envoy could start, which every case then reports.
    pool: Result<Pool, Fault>,
}

struct Pool {
    // Dropped in this order: an Envoy has connections on the runtime.
    idle: Mutex<Vec<LoadedEnvoy>>,
    launcher: Launcher,
    runtime: Runtime,
    keys: Arc<Keys>,
    info: OnceLock<EnvoyInfo>,
}

impl EnvoyPool {
    /// Fetches Envoy if need be, and starts the first one.
    pub fn start(spec: Spec) -> Self {
        Self { pool: Pool::start(&spec) }
    }

    pub fn info(&self) -> Option<&EnvoyInfo> {
        self.pool.as_ref().ok()?.info.get()
    }

    /// Why it did not start, if it did not.
    pub fn fault(&self) -> Option<&Fault> {
        self.pool.as_ref().err()
    }

    /// Sends the probes through an Envoy that is loaded with the configs made for them.
    pub fn observe(
        &self,
        mesh: (ProxyConfigs, &Network),
        probes: &[&Probe],
        skipping: SkipSidecars,
        progress: Progress,
    ) -> Observations {
        let observed =
            self.with_envoy(async |envoy, _| envoy.observe(mesh, probes, skipping, progress).await);
        observed.unwrap_or_else(|fault| Observations::none(probes.len(), fault))
    }

    /// Lends an Envoy, and the run's keys, to `work`.
    pub fn with_envoy<T>(
        &self,
        work: impl AsyncFnOnce(&mut LoadedEnvoy, &Keys) -> T,
    ) -> Result<T, Fault> {
        self.pool.as_ref().map_err(Fault::clone)?.with_envoy(work)
    }
}

impl Pool {
    fn start(spec: &Spec) -> Result<Self, Fault> {
        let runtime = interrupt::runtime()?;
        let launcher = interrupt::block_on(&runtime, Launcher::prepare(spec))?;
        let (idle, info, keys) = (Mutex::default(), OnceLock::new(), Arc::new(Keys::mint()?));
        let pool = Self { idle, launcher, runtime, keys, info };
        pool.with_envoy(async |_, _| ())?;
        Ok(pool)
    }

    fn with_envoy<T>(
        &self,
        work: impl AsyncFnOnce(&mut LoadedEnvoy, &Keys) -> T,
    ) -> Result<T, Fault> {
        interrupt::block_on(&self.runtime, async {
            let idle = self.idle().pop();
            let mut loaded = match idle {
                Some(loaded) => loaded,
                None => LoadedEnvoy::start(&self.launcher, self.keys.clone()).await?,
            };
            self.info.get_or_init(|| loaded.info().clone());
            let result = work(&mut loaded, &self.keys).await;
            if loaded.is_healthy() {
                self.idle().push(loaded);
            }
            Ok(result)
        })
    }

    fn idle(&self) -> std::sync::MutexGuard<'_, Vec<LoadedEnvoy>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
