//! What decides nothing is taken out, and what could reach outside Envoy is refused. Both come before
//! the other patches, which add the rig's own parts.

use serde_json::Value;

use crate::model::{Fault, FaultKind, ProxyConfigs, extensions};

pub(crate) fn strip(configs: &mut ProxyConfigs) {
    for config in configs.servers.values_mut().chain(&mut configs.callers) {
        super::tunnels::strip(config);
        config.listeners.iter_mut().chain(&mut config.clusters).for_each(extensions::strip);
    }
}

pub(super) fn admit(config: &Value) -> Result<(), Fault> {
    extensions::refusal(config).map_or(Ok(()), |part| {
        let message = format!("a proxy's config has {part}, which the rig does not run");
        Err(Fault::new(FaultKind::Unsupported, message))
    })
}
