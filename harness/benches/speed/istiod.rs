//! A case on a real istiod, against the start of one on an empty cluster.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{fs, thread};

use crate::measure::{alternate, median};
use crate::{BINARY, inputs, meshverdict, tables};

const CASES: usize = 20;
/// These only keep it from listening, dialling and writing, and lift the limit on its API calls.
#[rustfmt::skip]
const ARGUMENTS: [&str; 10] = [
    "discovery", "--kubeconfig=kubeconfig", "--httpAddr=127.0.0.1:0", "--grpcAddr=", "--secureGRPCAddr=", "--httpsAddr=",
    "--monitoringAddr=", "--ctrlz_address=127.0.0.1", "--kubernetesApiQPS=10000", "--kubernetesApiBurst=10000",
];
#[rustfmt::skip]
const ENVIRONMENT: [(&str, &str); 8] = [
    ("POD_NAME", "istiod"), ("CLOUD_PLATFORM", "none"), ("ENABLE_CA_SERVER", "false"), ("PILOT_CERT_PROVIDER", "none"),
    ("ENABLE_LEADER_ELECTION", "false"), ("INJECTION_WEBHOOK_CONFIG_NAME", ""), ("VALIDATION_WEBHOOK_CONFIG_NAME", ""),
    ("KUBE_FEATURE_WatchListClient", "false"),
];

pub fn istiod(folder: &Path) {
    let installed = Command::new(BINARY).args(["istiod", "install"]).output().unwrap();
    let binary = String::from_utf8(installed.stdout).unwrap();
    let api = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = api.local_addr().unwrap();
    let kubeconfig = format!(
        "{{current-context: a, contexts: [{{name: a, context: {{cluster: a}}}}], clusters: [{{name: a, cluster: {{server: 'http://{address}'}}}}]}}"
    );
    fs::write(folder.join("kubeconfig"), kubeconfig).unwrap();
    thread::spawn(move || {
        api.incoming().flatten().for_each(|stream| _ = thread::spawn(|| serve_nothing(stream)));
    });

    inputs::small_cases(&folder.join("many"), CASES);
    let (ours, bare) = alternate(
        3,
        || meshverdict(folder, "run many --jobs 1 --istiod 1.30.4").seconds / CASES as f64,
        || median((0..7).map(|_| seconds_to_start(binary.trim(), folder))),
    );
    let work = format!("{CASES} small cases with `--istiod` and `--jobs 1`, per case");
    tables::against(&work, median(ours) * 1e3, ("one istiod start", median(bare) * 1e3), " ms");
}

fn seconds_to_start(binary: &str, folder: &Path) -> f64 {
    let mut command = Command::new(binary);
    command.args(ARGUMENTS).arg("--ctrlz_port=0").env_clear().envs(ENVIRONMENT).current_dir(folder);
    let started = Instant::now();
    let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut log = BufReader::new(process.stdout.take().unwrap()).lines();
    let is_ready = log.any(|line| line.unwrap().contains("marking server ready"));
    let seconds = started.elapsed().as_secs_f64();
    process.kill().unwrap();
    process.wait().unwrap();
    assert!(is_ready, "the bare istiod ended");
    seconds
}

/// Every list is empty, and no watch has an event.
fn serve_nothing(mut stream: TcpStream) {
    let lines = BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
    for request in lines.filter(|line| line.ends_with(" HTTP/1.1")) {
        let list = r#""metadata": {"resourceVersion": "1"}, "items": []"#;
        let (status, body) = match &request {
            _ if !request.starts_with("GET") || request.contains("/configmaps/") => {
                (404, r#""kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "NotFound", "code": 404"#.into())
            }
            _ if request.contains("/version") => (200, r#""major": "1", "minor": "34", "gitVersion": "v1.34.0""#.into()),
            _ if request.contains("customresourcedefinitions") => {
                (200, format!(r#""apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList", {list}"#))
            }
            _ => (200, list.into()),
        };
        let rest = match request.contains("watch=true") {
            true => "\r\n".into(),
            false => format!("content-length: {}\r\n\r\n{{{body}}}", body.len() + 2),
        };
        let reply = format!("HTTP/1.1 {status} \r\ncontent-type: application/json\r\n{rest}");
        let _ = stream.write_all(reply.as_bytes());
    }
}
