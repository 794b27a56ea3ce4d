//! Envoy as a child process.

use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process_group};

use super::config::{BOOTSTRAP_FILE, Bootstrap, FLAGS, Layout, ResourceType};
use super::folder::{Folder, unwritable};
use super::output::{self, Output, Sink};
use crate::model::{Fault, FaultKind};
use crate::runtime::files::write_atomic;

const ADMIN_FILE: &str = "admin-address";

/// Waits for its stdin to close, which happens however the harness ends. The kernel sends SIGHUP
/// to an orphaned group that has a stopped member, hence the trap.
const WATCHDOG: &str = r#"trap '' HUP INT TERM; read -r _; rm -rf -- "$1"; kill -s KILL 0"#;

/// Dropping it kills Envoy and removes its folder.
pub(super) struct Process {
    // Dropped in this order: nothing writes to the folder once the group is dead.
    group: Group,
    folder: Folder,
}

/// A process group of the watchdog and Envoy. Being apart from ours, it does not get the
/// terminal's Ctrl-C, which would look like a crash. Killing it also ends a wrapper's children.
struct Group {
    watchdog: Child,
    envoy: Mutex<Option<Child>>,
}

impl Process {
    /// Starts Envoy with its folder below `parent`, and does not wait for it.
    pub fn spawn(
        binary: &Path,
        parent: &Path,
        bootstrap: &Bootstrap,
    ) -> Result<(Self, Output), Fault> {
        let folder = Folder::create(parent).map_err(|error| unwritable(parent, &error))?;
        let group = Group::guarding(folder.path()).map_err(|error| {
            Fault::new(FaultKind::Io, format!("cannot start `/bin/sh` to watch Envoy: {error}"))
        })?;
        let mut process = Self { group, folder };

        let folder = process.folder.path();
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let layout = Layout {
            folder,
            admin: any_port,
            entry_address: any_port,
            listener: None,
            cluster: None,
        };
        process.write(BOOTSTRAP_FILE, &bootstrap.complete(layout)?)?;
        for resource_type in ResourceType::ALL {
            process.write(resource_type.file(), ResourceType::EMPTY)?;
        }

        let mut command = Command::new(binary);
        command.args(FLAGS).arg("--config-path").arg(folder.join(BOOTSTRAP_FILE));
        command.arg("--admin-address-path").arg(folder.join(ADMIN_FILE));
        let output = process.group.run(command).map_err(|error| {
            let message = format!("cannot run `{}`: {error}", binary.display());
            Fault::new(FaultKind::Unavailable, message)
        })?;
        Ok((process, output))
    }

    /// Known once Envoy has bound the port.
    pub fn admin_url(&self) -> Option<String> {
        let text = fs::read_to_string(self.folder.path().join(ADMIN_FILE)).ok()?;
        Some(format!("http://{}/", text.trim().parse::<SocketAddr>().ok()?))
    }

    pub fn write(&self, file: &str, bytes: &[u8]) -> Result<(), Fault> {
        let path = self.folder.path().join(file);
        // ext4 writes a file to the disk before renaming it over another. Envoy reads it only after.
        let _ = fs::remove_file(&path);
        write_atomic(&path, bytes).map_err(|error| unwritable(&path, &error))
    }

    /// How Envoy ended, if it has.
    pub fn status(&self) -> Option<String> {
        Some(self.group.envoy.lock().ok()?.as_mut()?.try_wait().ok()??.to_string())
    }

    /// What the watchdog sees when the harness is killed.
    #[cfg(test)]
    pub fn close_lifeline(&mut self) {
        self.group.watchdog.stdin = None;
    }

    #[cfg(test)]
    pub fn pid(&self) -> Pid {
        Pid::from_child(self.group.envoy.lock().unwrap().as_ref().unwrap())
    }
}

impl Group {
    fn guarding(folder: &Path) -> io::Result<Self> {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "meshverdict-watchdog"])
            .arg(folder)
            .env("PATH", "/usr/bin:/bin")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { watchdog, envoy: Mutex::new(None) })
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.watchdog)
    }

    fn run(&mut self, mut command: Command) -> io::Result<Output> {
        let (log, messages, output) = output::channel();
        command.stdin(Stdio::null()).stdout(pipe_to(log)?).stderr(pipe_to(messages)?);
        let envoy = command.process_group(self.id().as_raw_pid()).spawn()?;
        self.envoy = Mutex::new(Some(envoy));
        Ok(output)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // The watchdog is reaped only below, so the id cannot have passed to another group.
        let _ = kill_process_group(self.id(), Signal::KILL);
        if let Ok(Some(envoy)) = self.envoy.get_mut() {
            // A wrapper may have left the group, and waiting for it would never end.
            let _ = envoy.kill();
            let _ = envoy.wait();
        }
        let _ = self.watchdog.wait();
    }
}

/// A pipe with a thread of its own, so that busy async workers never hold Envoy's output up.
fn pipe_to(mut sink: Sink) -> io::Result<io::PipeWriter> {
    let (mut reader, writer) = io::pipe()?;
    thread::Builder::new().name("envoy-output".into()).spawn(move || {
        let mut buffer = vec![0; 64 * 1024];
        loop {
            match reader.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => break,
                Ok(count) => sink.push(&buffer[..count]),
            }
        }
    })?;
    Ok(writer)
}
