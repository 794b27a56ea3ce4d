//! Authorizers are replaced by stand-ins. One may have its workload's own sidecar in front.

use serde_json::{Value, json};

use super::stand_ins::MISSING_CLUSTER;
use super::{Patch, Proxy, pinned_endpoint};
use crate::model::Fault;
use crate::model::proxy_config::{self, is_of_type, items};
use crate::runtime::rig::builder::ListenerKey;
use crate::runtime::rig::json::connection_manager;
use crate::runtime::rig::stand_ins::authorizer_cluster;

/// Long enough that only a hang-up, and never a busy machine, makes an authorizer count as down.
const TIMEOUT: &str = "600s";

/// Whether any chain of the listener has an ext_authz filter.
pub(in crate::runtime::rig) fn may_ask(listener: &Value) -> bool {
    proxy_config::chains(listener).any(|chain| {
        let filters =
            connection_manager(chain).map_or(&chain["filters"], |manager| &manager["httpFilters"]);
        items(filters).any(|filter| is_of_type(filter, "ExtAuthz"))
    })
}

impl Patch<'_, '_> {
    /// Replaces an ext_authz filter's whole address, so that nothing in the input is ever dialled.
    pub(super) fn point_at_authorizer(&mut self, filter: &mut Value) -> Result<(), Fault> {
        let is_ext_authz = is_of_type(filter, "ExtAuthz");
        let named = proxy_config::authorizer_cluster(filter).map(String::from);
        let Some(config) = filter.get_mut("typedConfig").filter(|_| is_ext_authz) else {
            return Ok(());
        };
        self.facts.asks = true;
        if let Some(service) = config.get_mut("grpcService") {
            let cluster = self.cluster_for_checks(named.as_deref(), true)?;
            let grpc = json!({"clusterName": cluster, "authority": "authorizer"});
            *service = json!({"envoyGrpc": grpc, "timeout": TIMEOUT});
        }
        let service = config.get_mut("httpService");
        if let Some(uri) = service.and_then(|service| service.get_mut("serverUri")) {
            let cluster = self.cluster_for_checks(named.as_deref(), false)?;
            *uri = json!({"uri": "http://authorizer", "cluster": cluster, "timeout": TIMEOUT});
        }
        Ok(())
    }

    /// The rig's cluster for the one that an ext_authz filter has `named`.
    fn cluster_for_checks(&mut self, named: Option<&str>, grpc: bool) -> Result<String, Fault> {
        let Proxy { config, pins, .. } = *self.proxy;
        let original = named.map(|name| config.cluster(name));
        if original == Some(None) {
            return Ok(MISSING_CLUSTER.into());
        }
        let stand_in = authorizer_cluster(self.rig, &pins.authorizer, grpc)?;
        let guarded = original.flatten().and_then(|cluster| {
            let (port, metadata) = pinned_endpoint(config, cluster, self.rig.network, pins)?;
            let is_guarded = self.rig.configs.guarded_authorizers.contains(&port);
            Some((cluster, port, metadata, self.rig.proxy_at(port).filter(|_| is_guarded)?))
        });
        let Some((cluster, port, metadata, (config, listener))) = guarded else {
            return Ok(stand_in);
        };
        let sidecar = Proxy::new(config, Some(port.workload), pins);
        let sidecar = Proxy { authorizer: Some(&stand_in), ..sidecar };
        let key = ListenerKey::AuthorizerSidecar { port, reply: pins.authorizer.clone(), grpc };
        let id = self.rig.listener(key, |rig, id| super::listener(rig, &sidecar, listener, id))?;
        let patched = self.patch_cluster(cluster, port, metadata, false)?;
        Ok(self.rig.add_cluster(|name| patched.finish(name, id)))
    }
}
