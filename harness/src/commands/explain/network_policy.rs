//! A NetworkPolicy's part in an explanation.

use serde::Serialize;

use crate::input::objects::PolicyType;
use crate::model::{Answer, Obstacle, Text};
use crate::predict::NetworkRefusal;

/// A connection that no rule admits.
#[derive(Serialize)]
pub(super) struct NetworkTrace {
    at: Text,
    direction: PolicyType,
    policies: Vec<Text>,
    peer: Text,
    port: u16,
    reason: String,
}

impl NetworkTrace {
    pub fn of(refusal: &NetworkRefusal) -> Self {
        Self {
            at: refusal.at.clone(),
            direction: refusal.direction,
            policies: refusal.policies.iter().map(|policy| policy.meta.id.clone()).collect(),
            peer: refusal.peer.clone(),
            port: refusal.port,
            reason: format!("at {}, {refusal} (simulated)", refusal.at),
        }
    }

    /// One sentence on both layers. `of_mesh` is the reason for the `answer` if the mesh gave that.
    pub fn beside(&self, of_mesh: &str, answer: &Answer) -> String {
        match answer.obstacle {
            Some(Obstacle::NetworkPolicy) => {
                format!("{}; the mesh alone would allow it", self.reason)
            }
            _ => format!("{of_mesh}; and {}", self.reason),
        }
    }
}
