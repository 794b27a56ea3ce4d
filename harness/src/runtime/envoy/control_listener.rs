//! The listener through which we control an Envoy in a container.
//!
//! Envoy reloads a file only when another is renamed over it. A rename on the host need not show
//! as one in a bind mount on Docker Desktop, the engine's copy writes in place, and a minimal
//! image has no `mv`. So Envoy does the rename itself, in a Lua filter, for `PUT /SECRET/FILE`.
//! Any other request below `/SECRET/` goes to the admin interface, which stays on the container's
//! loopback: without the secret, a neighbour on the bridge can neither configure nor stop Envoy.

use std::net::SocketAddr;

use serde_json::{Value, json};

use super::config::{ResourceType, address};

const NAME: &str = "meshverdict-control";
const FILTERS: &str = "type.googleapis.com/envoy.extensions.filters";

pub(super) fn listener(socket: SocketAddr, secret: &str, folder: &str) -> Value {
    let route = json!({
        "match": {"prefix": format!("/{secret}/")},
        "route": {"cluster": NAME, "prefix_rewrite": "/", "timeout": "0s"},
    });
    let manager = json!({
        "@type": format!("{FILTERS}.network.http_connection_manager.v3.HttpConnectionManager"),
        "stat_prefix": NAME,
        "stream_idle_timeout": "0s",
        "route_config": {"virtual_hosts": [{"name": NAME, "domains": ["*"], "routes": [route]}]},
        "http_filters": [
            {"name": "lua", "typed_config": {
                "@type": format!("{FILTERS}.http.lua.v3.Lua"),
                "default_source_code": {"inline_string": script(secret, folder)},
            }},
            {"name": "router", "typed_config": {"@type": format!("{FILTERS}.http.router.v3.Router")}},
        ],
    });
    json!({
        "name": NAME,
        "address": address(socket),
        // The script needs a whole file in the buffer.
        "per_connection_buffer_limit_bytes": 1 << 30,
        "filter_chains": [{"filters": [{"name": "http", "typed_config": manager}]}],
    })
}

pub(super) fn cluster(admin: SocketAddr) -> Value {
    json!({
        "name": NAME,
        "load_assignment": {
            "cluster_name": NAME,
            "endpoints": [{"lb_endpoints": [{"endpoint": {"address": address(admin)}}]}],
        },
    })
}

/// If the script fails, the request goes on to the admin interface, whose 404 reports it.
fn script(secret: &str, folder: &str) -> String {
    let files = ResourceType::ALL
        .map(|resource_type| format!("['/{secret}/{0}'] = '{folder}/{0}'", resource_type.file()));
    format!(
        "local files = {{ {} }}
        function envoy_on_request(request)
          local path = files[request:headers():get(':path')]
          if not path then return end
          local body = request:body()
          local file = assert(io.open(path .. '.new', 'wb'))
          assert(file:write(body:getBytes(0, body:length())))
          assert(file:close())
          assert(os.rename(path .. '.new', path))
          request:respond({{ [':status'] = '200' }}, '')
        end",
        files.join(", ")
    )
}
