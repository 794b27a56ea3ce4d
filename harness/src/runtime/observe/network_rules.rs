//! Has Envoy hold connections against NetworkPolicies.

use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;

use super::LoadedEnvoy;
use crate::model::{Fault, FaultKind, HttpRequest, Network, Protocol, ProxyConfigs, Text};
use crate::runtime::client::{self, ClientResult, Connection};

/// For one exchange, which normally takes a fraction of a millisecond.
const TIMEOUT: Duration = Duration::from_secs(10);

impl LoadedEnvoy {
    /// For each request, the name of the RBAC policy that denies it, if one does.
    pub async fn evaluate(
        &mut self,
        virtual_hosts: Vec<Value>,
        requests: &[HttpRequest],
    ) -> Result<Vec<Option<Text>>, Fault> {
        let nothing_else = (ProxyConfigs::default(), &Network::default());
        let (_, header) =
            self.load(nothing_else, false, |rig| rig.network_rules(virtual_hosts)).await?;
        let unreachable = |error| Fault::new(FaultKind::Io, format!("cannot reach Envoy: {error}"));
        let socket =
            client::dial(self.envoy.entry_address(), &header).await.map_err(unreachable)?;
        let mut connection =
            Connection::open(socket, &[], Protocol::Http1, "http").await.map_err(unreachable)?;
        let mut results = Vec::with_capacity(requests.len());
        for request in requests {
            let silent = |_| {
                Fault::new(FaultKind::Timeout, format!("Envoy did not answer within {TIMEOUT:?}"))
            };
            results.push(
                match timeout(TIMEOUT, connection.exchange(request)).await.map_err(silent)? {
                    ClientResult::Reply(reply) => {
                        denying_policy(&String::from_utf8_lossy(&reply.body))?
                    }
                    ClientResult::Closed(error) | ClientResult::NoHandshake(error) => {
                        return Err(unreachable(error));
                    }
                },
            );
        }
        Ok(results)
    }
}

fn denying_policy(reason: &str) -> Result<Option<Text>, Fault> {
    match reason
        .strip_prefix("rbac_access_denied_matched_policy[")
        .and_then(|rest| rest.strip_suffix(']'))
    {
        Some(policy) => Ok(Some(policy.into())),
        None if reason == "direct_response" => Ok(None),
        None => Err(Fault::new(
            FaultKind::Unexplained,
            format!("Envoy recorded `{reason}` for a NetworkPolicy"),
        )),
    }
}
