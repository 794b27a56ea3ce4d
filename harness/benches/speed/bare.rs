//! The baseline: one Envoy worker with two RBAC filters and a two-field JSON access log.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, thread};

static PATH: LazyLock<String> = LazyLock::new(|| {
    let output = Command::new(super::BINARY).args(["envoy", "install"]).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().into()
});

pub struct Envoy {
    process: Child,
    admin: String,
    pub seconds_to_start: f64,
}

impl Envoy {
    pub fn start(folder: &Path) -> Self {
        let admin_file = folder.join("admin-address");
        let _ = fs::remove_file(&admin_file);
        let mut command = Command::new(&*PATH);
        command.args(["--concurrency", "1", "--disable-hot-restart", "--log-level", "error"]);
        command.args(["--config-yaml", include_str!("bare.yaml"), "--admin-address-path"]);
        let started = Instant::now();
        let process = command.arg(&admin_file).stdout(Stdio::null()).spawn().unwrap();
        let mut envoy = Self { process, admin: String::new(), seconds_to_start: 0.0 };
        while envoy.ask("ready").is_none_or(|answer| !answer.contains("LIVE")) {
            assert!(envoy.process.try_wait().unwrap().is_none(), "the bare Envoy ended");
            thread::sleep(Duration::from_millis(1));
            envoy.admin = fs::read_to_string(&admin_file).unwrap_or_default();
        }
        envoy.seconds_to_start = started.elapsed().as_secs_f64();
        envoy
    }

    fn ask(&self, page: &str) -> Option<String> {
        let mut stream = TcpStream::connect(self.admin.trim()).ok()?;
        let request = format!("GET /{page} HTTP/1.1\r\nhost: admin\r\n\r\n");
        stream.write_all(request.as_bytes()).ok()?;
        let mut answer = [0; 4096];
        let length = stream.read(&mut answer).ok()?;
        Some(String::from_utf8_lossy(&answer[..length]).into())
    }

    pub fn requests_per_second(&self, requests: usize) -> f64 {
        let listeners = self.ask("listeners").unwrap();
        let address = listeners.lines().find_map(|line| line.strip_prefix("bare::")).unwrap();
        let mut h2load = Command::new("h2load");
        h2load.args([
            "--h1",
            "-c",
            "8",
            "-n",
            &requests.to_string(),
            &format!("http://{address}/"),
        ]);
        let report = String::from_utf8(h2load.output().unwrap().stdout).unwrap();
        assert!(report.contains(&format!("{requests} 2xx")), "{report}");
        report.split(", ").find_map(|part| part.strip_suffix(" req/s")?.parse().ok()).unwrap()
    }
}

impl Drop for Envoy {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
