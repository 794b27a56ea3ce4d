//! Each policy's rules, made ready once for all the workloads that it selects.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::Rule;
use crate::input::objects::{AuthorizationPolicy, MeshConfig};
use crate::mesh::WorkloadKind;

/// For the policies of one mesh.
pub(crate) struct PreparedRules<'m> {
    config: &'m MeshConfig,
    /// By the kind of workload and the policy's address.
    known: Mutex<HashMap<(WorkloadKind, usize), Vec<Arc<Rule<'m>>>>>,
}

impl<'m> PreparedRules<'m> {
    pub fn new(config: &'m MeshConfig) -> Self {
        Self { config, known: Mutex::default() }
    }

    /// The rules of the policies in order, as the proxy of a workload of that kind has them.
    pub fn at(
        &self,
        kind: WorkloadKind,
        policies: impl IntoIterator<Item = &'m AuthorizationPolicy>,
    ) -> Vec<Arc<Rule<'m>>> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let mut rules = Vec::new();
        for policy in policies {
            let prepare = || {
                let rule = |index| Rule::at(kind, policy, index, self.config).into();
                (0..policy.rules.len()).map(rule).collect()
            };
            let key = (kind, std::ptr::from_ref(policy).addr());
            rules.extend_from_slice(known.entry(key).or_insert_with(prepare));
        }
        rules
    }
}
