//! `replay` on a long JSON log, against `jq` reading the same. It needs `jq`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use crate::measure::{Cost, alternate, cost};
use crate::{meshverdict, tables, tenfold};

const LINES: usize = 300_000;
const REPLAY: &str = "replay mesh.yaml --log access.log";

const MANIFESTS: &str = r#"workloads: {web: {ip: 10.0.0.1}, orders: {ip: 10.0.0.2}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: orders}
spec:
  selector: {matchLabels: {app: orders}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/default/sa/web]}}]
    to: [{operation: {methods: [GET], paths: ["/orders/*"]}}]
"#;

/// Every line has a path of its own, which is the slowest kind of log.
fn write(folder: &Path, lines: usize) {
    std::fs::create_dir_all(folder).unwrap();
    std::fs::write(folder.join("mesh.yaml"), MANIFESTS).unwrap();
    let mut log = BufWriter::new(File::create(folder.join("access.log")).unwrap());
    for line in 0..lines {
        let entry = serde_json::json!({
            "authority": "orders.default.svc.cluster.local", "bytes_received": 0, "bytes_sent": 120,
            "connection_termination_details": null, "downstream_local_address": "10.0.0.2:8080",
            "downstream_remote_address": format!("10.0.0.1:{}", 30_000 + line % 30_000), "duration": 5,
            "method": "GET", "path": format!("/orders/{line}?full=1"), "protocol": "HTTP/1.1",
            "request_id": format!("00000000-0000-4000-8000-{line:012}"),
            "requested_server_name": "outbound_.8080_._.orders.default.svc.cluster.local",
            "response_code": 200, "response_code_details": "via_upstream", "response_flags": "-",
            "route_name": "default", "start_time": "2025-01-01T00:00:00.000Z",
            "upstream_cluster": "inbound|8080||", "upstream_host": "10.0.0.2:8080",
            "upstream_local_address": "127.0.0.6:54027", "upstream_service_time": "4",
            "upstream_transport_failure_reason": null, "user_agent": "curl/8.5.0", "x_forwarded_for": null,
        });
        writeln!(log, "{entry}").unwrap();
    }
    log.flush().unwrap();
}

pub fn replay(folder: &Path) {
    write(folder, LINES);
    let jq = || {
        cost(
            Command::new("jq")
                .args(["-c", "select(.response_code == 403)", "access.log"])
                .current_dir(folder),
        )
    };
    let (ours, jq) = alternate(3, || meshverdict(folder, REPLAY), jq);
    let megabytes = folder.join("access.log").metadata().unwrap().len() as f64 / 1e6;
    let [ours, jq] = [ours, jq].map(|costs| megabytes / Cost::median(&costs).seconds);
    let work = format!("`replay`, a JSON log of {} MB", tables::rounded(megabytes));
    tables::against(&work, ours, ("`jq` selecting from it", jq), " MB/s");
}

pub fn growth(folder: &Path) {
    write(&folder.join("large"), LINES);
    write(&folder.join("small"), LINES / 10);
    tenfold(folder, "`replay`, 300,000 lines", REPLAY);
}
