//! Connections between proxies end promptly and in one way, so that each leaves its line in the log.

use serde_json::{Value, json};

use super::Patch;
use crate::model::WorkloadPort;
use crate::model::proxy_config::{HTTP_OPTIONS, items};
use crate::runtime::rig::ListenerId;
use crate::runtime::rig::json::{chains_on_port, connection_manager};

/// Each route that forwards adds one to the reply: its listener's name if it keeps its connection to
/// the next hop open, and else [`CLOSED`].
const ONWARD_HEADER: &str = "x-meshverdict-onward";
const CLOSED: &str = "closed";

/// Whether a reply shows that the `first` listener and all those behind it read the request, on
/// connections that are still open.
pub(crate) fn stayed_open(first: ListenerId, headers: &[(String, String)]) -> bool {
    let mut marks = headers.iter().filter(|(name, _)| name == ONWARD_HEADER).map(|(_, mark)| mark);
    marks.clone().all(|mark| mark != CLOSED) && marks.any(|mark| *mark == first.to_string())
}

impl Patch<'_, '_> {
    /// Whether no filter at that port looks at a connection as a whole.
    pub(super) fn reads_only_http(&self, at: WorkloadPort) -> bool {
        let is_http = |chain: &Value| {
            connection_manager(chain).is_some() && items(&chain["filters"]).len() == 1
        };
        self.rig.proxy_at(at).is_some_and(|(_, listener)| {
            chains_on_port(listener, at.port).chain(listener.get("defaultFilterChain")).all(is_http)
        })
    }

    /// `cluster` is the one that the route leads to.
    pub(super) fn mark_replies(&self, route: &mut Value, cluster: &str) {
        if self.rig.options.is_by_hand {
            return;
        }
        let is_open = self.rig.kept_open.contains(cluster);
        let mark = if is_open { self.id.to_string() } else { CLOSED.into() };
        let mark = json!({"header": {"key": ONWARD_HEADER, "value": mark}});
        let added = &mut route["responseHeadersToAdd"];
        *added = items(added).cloned().chain([mark]).collect();
    }
}

/// A hop logs a refusal or a TCP denial only when its connection closes.
pub(in crate::runtime::rig) fn close_after_one_request(cluster: &mut Value) {
    common_options(cluster)["maxRequestsPerConnection"] = 1.into();
}

/// Each of the client's connections has a pool of its own, which Envoy keeps after that has closed.
pub(super) fn close_when_idle(cluster: &mut Value) {
    common_options(cluster)["idleTimeout"] = "0.25s".into();
}

fn common_options(cluster: &mut Value) -> &mut Value {
    let options = &mut cluster["typedExtensionProtocolOptions"][HTTP_OPTIONS];
    if options.is_null() {
        let message = format!("type.googleapis.com/{HTTP_OPTIONS}");
        *options = json!({"@type": message, "explicitHttpConfig": {"httpProtocolOptions": {}}});
    }
    &mut options["commonHttpProtocolOptions"]
}

/// Envoy otherwise holds a connection open for a second after saying that it closes.
pub(in crate::runtime::rig) fn close_at_once(manager: &mut Value) {
    manager["delayedCloseTimeout"] = "0s".into();
}

/// Under TLS 1.3 a refused client certificate would race with the first bytes. A resumed session
/// would skip the check of the certificate.
pub(super) fn use_tls_1_2(socket: &mut Value) {
    let Some(context) = socket.get_mut("typedConfig") else { return };
    if let Some(common) = context.get_mut("commonTlsContext") {
        common["tlsParams"] = json!({"tlsMaximumProtocolVersion": "TLSv1_2"});
        context["maxSessionKeys"] = 0.into();
    }
}
