//! Applications and authorizers are replaced by stand-ins.

use serde_json::{Value, json};

use super::Patch;
use crate::model::proxy_config::{self, items};
use crate::model::{Fault, WorkloadId};
use crate::runtime::rig::json::{connection_manager, field_mut, is_of_type};
use crate::runtime::rig::stand_ins::{application_route, authorizer_cluster};

/// Long enough that only a hang-up, and never a busy machine, makes an authorizer count as down.
const AUTHORIZER_TIMEOUT: &str = "600s";

/// For an authorizer or a destination that the proxy has no cluster for. Envoy has none of this
/// name either.
pub(super) const MISSING_CLUSTER: &str = "missing";

/// Whether any chain of the listener has an ext_authz filter.
pub(in crate::runtime::rig) fn may_ask(listener: &Value) -> bool {
    proxy_config::chains(listener).any(|chain| {
        let filters =
            connection_manager(chain).map_or(&chain["filters"], |manager| &manager["httpFilters"]);
        items(filters).any(|filter| is_of_type(filter, "ExtAuthz"))
    })
}

impl Patch<'_, '_> {
    /// The proxy's workload, if the cluster leads to its own application.
    pub(super) fn owner_of(&self, cluster: &str) -> Option<WorkloadId> {
        let is_inbound =
            cluster.starts_with("inbound|") || cluster.starts_with("InboundPassthrough");
        self.proxy.workload.filter(|_| is_inbound)
    }

    /// Replaces a route to the proxy's own application with a direct response, which saves a
    /// connection.
    pub(super) fn answer_for_application(&self, route: &mut Value, owner: WorkloadId) {
        let original = std::mem::replace(route, application_route(self.rig.network[owner].status));
        for kept in ["match", "typedPerFilterConfig"] {
            if let Some(value) = original.get(kept) {
                route[kept] = value.clone();
            }
        }
    }

    /// For a TCP proxy: the stand-in's cluster, if `cluster` leads to the proxy's own application.
    pub(super) fn application_cluster(&mut self, cluster: &str) -> Result<Option<String>, Fault> {
        let listener = self.owner_of(cluster).map(|owner| self.rig.application(owner, false));
        Ok(listener.transpose()?.map(|listener| listener.to_string()))
    }

    /// Replaces an ext_authz filter's whole address, so that nothing in the input is ever dialled.
    pub(super) fn point_at_authorizer(&mut self, filter: &mut Value) -> Result<(), Fault> {
        let is_ext_authz = is_of_type(filter, "ExtAuthz");
        let is_missing = proxy_config::authorizer_cluster(filter)
            .is_some_and(|name| self.proxy.config.cluster(name).is_none());
        let Some(config) = field_mut(filter, "typedConfig").filter(|_| is_ext_authz) else {
            return Ok(());
        };
        self.facts.asks = true;
        let reply = &self.proxy.pins.authorizer;
        let mut cluster_for = |grpc| match is_missing {
            true => Ok(MISSING_CLUSTER.into()),
            false => authorizer_cluster(self.rig, reply, grpc),
        };
        if let Some(service) = field_mut(config, "grpcService") {
            let cluster = cluster_for(true)?;
            let grpc = json!({"clusterName": cluster, "authority": "authorizer"});
            *service = json!({"envoyGrpc": grpc, "timeout": AUTHORIZER_TIMEOUT});
        }
        let service = field_mut(config, "httpService");
        if let Some(uri) = service.and_then(|service| field_mut(service, "serverUri")) {
            let cluster = cluster_for(false)?;
            *uri = json!({"uri": "http://authorizer", "cluster": cluster, "timeout": AUTHORIZER_TIMEOUT});
        }
        Ok(())
    }
}
