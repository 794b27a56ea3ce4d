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
mod turns;
mod verdict;

use std::sync::Arc;

pub(crate) use client::SignedTokens;
pub(crate) use live_log::{LiveLog, LiveRequest};
pub(crate) use loaded_envoy::LoadedEnvoy;

use crate::model::{Counters, Fault, FaultKind, Observation};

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

/// The observations of a list of probes that is sent in parts.
pub(crate) struct Gathering {
    probes: Vec<Observed>,
    counters: Counters,
}

impl Gathering {
    pub fn new(count: usize) -> Self {
        let unsent = Err(Arc::new(Fault::new(FaultKind::Io, "the probe was not sent")));
        Self { probes: vec![unsent; count], counters: Counters::new() }
    }

    /// Takes in what Envoy did with the probes at these positions, unless a fault stopped that.
    pub fn add(&mut self, positions: &[usize], part: Observations) -> Result<(), Fault> {
        for (name, total) in part.counters? {
            *self.counters.entry(name).or_default() += total;
        }
        positions.iter().zip(part.probes).for_each(|(at, observed)| self.probes[*at] = observed);
        Ok(())
    }

    pub fn finish(self) -> Observations {
        Observations { probes: self.probes, counters: Ok(self.counters) }
    }
}

/// Called with the number of probes sent since the last call.
pub(crate) type Progress<'a> = &'a (dyn Fn(u64) + Sync);
