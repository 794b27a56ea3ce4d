//! A `filters` file that is a proxy's config dump.

use serde_json::{Value, json};

use super::filters::leave_out;
use crate::input::yaml::Cursor;
use crate::model::extensions::{self, FILTER_LISTS};
use crate::model::proxy_config::{VIRTUAL_OUTBOUND, each_message, is_inbound, is_of_type};
use crate::model::{FiltersPart, ProxyConfig};

/// Whether the document is an admin dump, or what `istioctl proxy-config` prints as JSON.
pub(super) fn is_dump(document: Cursor) -> bool {
    let has_listeners = |entry: Cursor| {
        let fields = ["filterChains", "defaultFilterChain", "dynamicListeners", "activeState"];
        entry.is_map() && fields.iter().any(|name| entry.field(name).is_present())
    };
    document.peek("configs").is_list() || document.one_or_many().any(has_listeners)
}

/// A sidecar's inbound listeners or all of a gateway's, with the routes and clusters that the dump
/// has. Filters that cannot be run are left out.
pub(super) fn read(document: Cursor, left_out: &mut Vec<FiltersPart>) -> ProxyConfig {
    let mut config = ProxyConfig::default();
    config.add_dump(document.json());
    if config.listener(VIRTUAL_OUTBOUND).is_some() || config.listeners.iter().any(is_inbound) {
        // An internal listener takes only what a tunnel brings.
        config
            .listeners
            .retain(|listener| is_inbound(listener) && listener.get("internalListener").is_none());
    }
    // The bootstrap's listeners for health and metrics have no name.
    config.listeners.retain(|listener| listener["name"].is_string());
    if config.listeners.is_empty() {
        document.report_with(
            "the config dump has no inbound listener",
            "dump all of the proxy's listeners",
        );
    }
    for listener in &mut config.listeners {
        extensions::strip(listener);
        each_message(listener, &mut |message| {
            let lists =
                message.iter_mut().filter(|(name, _)| FILTER_LISTS.contains(&name.as_str()));
            for filters in lists.filter_map(|(_, list)| list.as_array_mut()) {
                for filter in filters.extract_if(.., |filter| !can_run(filter)) {
                    leave_out(
                        left_out,
                        FiltersPart::Filter(filter["name"].as_str().unwrap_or_default().into()),
                    );
                }
            }
        });
    }
    config
}

/// A chain cannot do without its last filter, so the rig judges that one when it loads it.
fn can_run(filter: &Value) -> bool {
    ["HttpConnectionManager", "TcpProxy"].iter().any(|message| is_of_type(filter, message))
        || extensions::refusal(&json!({"filters": [filter]})).is_none()
}
