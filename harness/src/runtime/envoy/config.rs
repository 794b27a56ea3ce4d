//! The flags, bootstrap and resource files that every runtime gives Envoy.

use std::net::SocketAddr;
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use crate::model::{Fault, FaultKind};

/// The stat name prefixes that a `stats_matcher` must let through.
pub(crate) const NEEDED_STATS: &[&str] = &[
    "cluster_manager.cds.",
    "cluster_manager.warming_clusters",
    "listener_manager.lds.",
    "listener_manager.total_listeners_warming",
];

pub(super) const ENTRY_LISTENER: &str = "entry";

#[rustfmt::skip]
pub(super) const FLAGS: &[&str] = &[
    "--concurrency", "1",
    // Two Envoys would otherwise claim the same shared memory.
    "--disable-hot-restart",
    "--drain-time-s", "0",
    "--drain-strategy", "immediate",
    // Without this, a filter with a misspelt `rules` loads and allows everything.
    "--reject-unknown-dynamic-fields",
    "--file-flush-interval-msec", "1",
    // Rejections are warnings of the `config` component.
    "--log-level", "error",
    "--component-log-level", "config:warn",
    // One JSON string a message, however many lines it has.
    "--log-format", "\"%j\"",
];

/// The part of the bootstrap that the caller supplies.
#[derive(Clone)]
pub(crate) struct Bootstrap {
    /// A bootstrap without `node`, `admin` and `dynamic_resources`.
    pub bootstrap: Value,
    /// The listener that [`super::Envoy::entry_address`] leads to, without a name or an address.
    pub entry_listener: Value,
}

/// Where a runtime puts things, as Envoy sees them.
pub(super) struct Layout<'a> {
    pub folder: &'a Path,
    pub admin: SocketAddr,
    pub entry_address: SocketAddr,
    /// Static resources of the runtime's own.
    pub listener: Option<Value>,
    pub cluster: Option<Value>,
}

impl Bootstrap {
    pub(super) fn complete(&self, layout: Layout<'_>) -> Result<Vec<u8>, Fault> {
        let source = |resource_type: ResourceType| {
            let path = layout.folder.join(resource_type.file());
            json!({"path_config_source": {"path": path.to_string_lossy()}})
        };
        let mut entry_listener = self.entry_listener.clone();
        entry_listener["name"] = ENTRY_LISTENER.into();
        entry_listener["address"] = address(layout.entry_address);
        // With SO_REUSEPORT the kernel may give two Envoys the same free port.
        entry_listener["enable_reuse_port"] = false.into();

        let mut bootstrap = self.bootstrap.clone();
        bootstrap["node"] = json!({"id": "meshverdict", "cluster": "meshverdict"});
        bootstrap["admin"] = json!({"address": address(layout.admin)});
        bootstrap["dynamic_resources"] = json!({"cds_config": source(ResourceType::Clusters), "lds_config": source(ResourceType::Listeners)});
        let resources = &mut bootstrap["static_resources"];
        append(&mut resources["listeners"], [entry_listener].into_iter().chain(layout.listener));
        append(&mut resources["clusters"], layout.cluster);
        encode(&bootstrap)
    }
}

fn append(list: &mut Value, more: impl IntoIterator<Item = Value>) {
    *list = list.as_array().into_iter().flatten().cloned().chain(more).collect();
}

pub(super) fn address(socket: SocketAddr) -> Value {
    json!({"socket_address": {"address": socket.ip().to_string(), "port_value": socket.port()}})
}

/// An access log entry, without a filter, whose lines reach [`super::Envoy::take_log`].
/// A missing final newline is added.
pub(crate) fn log_sink(format: &str) -> Value {
    let line = format!("{}\n", format.trim_end_matches('\n'));
    json!({
        "name": "envoy.access_loggers.stdout",
        "typed_config": {
            "@type": "type.googleapis.com/envoy.extensions.access_loggers.stream.v3.StdoutAccessLog",
            "log_format": {"text_format_source": {"inline_string": line}},
        },
    })
}

/// A type of dynamic resource. Each has a file, which Envoy reloads when another is renamed over
/// it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ResourceType {
    Clusters,
    Listeners,
}

impl ResourceType {
    pub const ALL: [Self; 2] = [Self::Clusters, Self::Listeners];
    /// The content of each file at start.
    pub const EMPTY: &[u8] = b"{}";

    pub fn file(self) -> &'static str {
        match self {
            Self::Clusters => "cds.json",
            Self::Listeners => "lds.json",
        }
    }

    pub fn document(self, version: &str, resources: &[impl Serialize]) -> Result<Vec<u8>, Fault> {
        #[derive(Serialize)]
        struct Document<'a, R> {
            version_info: &'a str,
            resources: Vec<Typed<'a, R>>,
        }
        #[derive(Serialize)]
        struct Typed<'a, R> {
            #[serde(rename = "@type")]
            type_url: &'a str,
            #[serde(flatten)]
            resource: &'a R,
        }

        let type_url = match self {
            Self::Clusters => "type.googleapis.com/envoy.config.cluster.v3.Cluster",
            Self::Listeners => "type.googleapis.com/envoy.config.listener.v3.Listener",
        };
        let resources = resources.iter().map(|resource| Typed { type_url, resource }).collect();
        encode(&Document { version_info: version, resources })
    }
}

fn encode(config: &impl Serialize) -> Result<Vec<u8>, Fault> {
    serde_json::to_vec(config).map_err(|error| {
        Fault::new(FaultKind::Io, format!("cannot write Envoy's configuration: {error}"))
    })
}
