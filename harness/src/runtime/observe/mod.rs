//! Joins what the client saw and what Envoy logged into an observation.
//!
//! Nothing here sees a prediction or an expectation.

mod access_log;
mod client;
mod groups;
mod hops;
mod live_log;
mod loaded_envoy;
mod network_rules;
mod sender;
mod verdict;

use std::sync::Arc;

pub(crate) use client::SignedTokens;
pub(crate) use live_log::{LiveLog, LiveRequest};
pub(crate) use loaded_envoy::LoadedEnvoy;

use crate::model::{Counters, Fault, Observation};

/// What Envoy did with one probe, or why that is not known.
pub(crate) type Observed = Result<Arc<Observation>, Arc<Fault>>;

/// What Envoy did with a list of probes.
pub(crate) struct Observations {
    /// In the order of the probes.
    pub probes: Vec<Observed>,
    /// Every RBAC counter of the loaded filters, including zeros, or the fault that stopped the
    /// case.
    pub counters: Result<Counters, Fault>,
}

impl Observations {
    /// For `count` probes that could not be sent.
    pub fn none(count: usize, fault: Fault) -> Self {
        Self { probes: vec![Err(Arc::new(fault.clone())); count], counters: Err(fault) }
    }
}

/// Called with the number of probes sent since the last call.
pub(crate) type Progress<'a> = &'a (dyn Fn(u64) + Sync);
