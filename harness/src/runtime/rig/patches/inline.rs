//! Routes are put where RDS would deliver them. [`super::pin`] does the same for endpoints.

use serde_json::Value;

use super::{Patch, screen};
use crate::model::{Fault, FaultKind};

impl Patch<'_, '_> {
    pub(super) fn inline_routes(&self, manager: &mut Value) -> Result<(), Fault> {
        let Some(routes) = self.proxy.config.routes_of(manager).cloned() else {
            let name = &manager["rds"]["routeConfigName"];
            let message = format!("the proxy's config lacks the routes {name}");
            return Err(Fault::new(FaultKind::Rejected, message));
        };
        screen::admit(&routes)?;
        if let Some(fields) = manager.as_object_mut() {
            fields.remove("rds");
        }
        manager["routeConfig"] = routes;
        Ok(())
    }
}
