//! Tests on a real Envoy: the one that `MESHVERDICT_ENVOY` names, else the default.

mod lifetime;
mod sources;
mod updates;

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpSocket;

use super::*;
use crate::runtime::launch::Spec;

const WAIT: Duration = Duration::from_secs(10);

fn typed(name: &str, mut config: Value) -> Value {
    config["@type"] = format!("type.googleapis.com/envoy.extensions.{name}").into();
    json!({"name": name, "typed_config": config})
}

fn echo() -> Value {
    typed("filters.network.echo.v3.Echo", json!({}))
}

fn tcp_proxy(cluster: &str) -> Value {
    let config = json!({"stat_prefix": cluster, "cluster": cluster});
    typed("filters.network.tcp_proxy.v3.TcpProxy", config)
}

fn internal_cluster(name: &str, listener: &str) -> Value {
    let address = json!({"envoy_internal_address": {"server_listener_name": listener}});
    let endpoints = json!([{"lb_endpoints": [{"endpoint": {"address": address}}]}]);
    json!({"name": name, "load_assignment": {"cluster_name": name, "endpoints": endpoints}})
}

fn internal_listener(name: &str, filters: &[Value]) -> Value {
    json!({"name": name, "internal_listener": {}, "filter_chains": [{"filters": filters}]})
}

/// An HTTP server that runs `filters`, then answers 200 with `body`, and logs the body and path.
fn http(stat_prefix: &str, filters: &[Value], body: &str) -> Value {
    let reply = json!({"status": 200, "body": {"inline_string": body}});
    let routes = json!([{"match": {"prefix": "/"}, "direct_response": reply}]);
    let filters = [filters, &[typed("filters.http.router.v3.Router", json!({}))]].concat();
    let config = json!({
        "stat_prefix": stat_prefix,
        "route_config": {"virtual_hosts": [{"name": "all", "domains": ["*"], "routes": routes}]},
        "http_filters": filters,
        "access_log": [log_sink(&format!("{body} %REQ(:PATH)%"))],
    });
    typed("filters.network.http_connection_manager.v3.HttpConnectionManager", config)
}

/// Keeps the stats that this module needs, and those of servers whose prefix starts with `t`.
fn bootstrap_with(entry_listener: Value) -> Bootstrap {
    let kept = NEEDED_STATS.iter().chain(&["http.t"]).map(|prefix| json!({"prefix": prefix}));
    let bootstrap = json!({
        "bootstrap_extensions": [typed("bootstrap.internal_listener.v3.InternalListener", json!({}))],
        "stats_config": {"stats_matcher": {"inclusion_list": {"patterns": Value::from_iter(kept)}}},
    });
    Bootstrap { bootstrap, entry_listener }
}

/// The entry listener forwards to the cluster `inside`.
fn bootstrap() -> Bootstrap {
    bootstrap_with(json!({"filter_chains": [{"filters": [tcp_proxy("inside")]}]}))
}

fn spec() -> Spec {
    ENVOY.spec(None).unwrap().unwrap_or(Spec::Version(crate::model::DEFAULT_ENVOY))
}

async fn launcher() -> Launcher {
    Launcher::prepare(&spec()).await.unwrap()
}

/// For tests that need a process, whatever the environment names.
async fn binary() -> std::path::PathBuf {
    match spec() {
        Spec::Binary(path) => path,
        Spec::Version(version) => install(&version).await.unwrap(),
        Spec::Image(_) => install(&crate::model::DEFAULT_ENVOY).await.unwrap(),
    }
}

/// Sends `request`, and reads until the reply ends with `end` or the connection closes.
async fn exchange(from: Ipv4Addr, to: SocketAddr, request: &str, end: &str) -> String {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind((from, 0).into()).unwrap();
    let mut stream = socket.connect(to).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut reply = Vec::new();
    let read = async {
        while !reply.ends_with(end.as_bytes())
            && stream.read_buf(&mut reply).await.is_ok_and(|count| count > 0)
        {}
    };
    tokio::time::timeout(WAIT, read).await.unwrap();
    String::from_utf8(reply).unwrap()
}
