//! A child process that never outlives the harness, with a private folder for its files.

use std::io::{self, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::model::{Fault, FaultKind};
use crate::runtime::files::write_atomic;
use crate::runtime::launch::folder::{Folder, unwritable};
use crate::runtime::launch::interrupt::{Guarded, Stoppable};

/// Waits for its stdin to close, which happens however the harness ends. The kernel sends SIGHUP
/// to an orphaned group that has a stopped member, hence the trap.
const WATCHDOG: &str = r#"trap '' HUP INT TERM; read -r _; rm -rf -- "$1"; kill -s KILL 0"#;

/// Dropping it kills the program and removes its folder.
pub(crate) struct Process {
    group: Guarded<Group>,
    folder: PathBuf,
}

/// The process group of the watchdog and the child. It is not ours, so it does not get the
/// terminal's Ctrl-C, which would look like a crash. Killing it also ends a wrapper's children.
struct Group(Mutex<Option<Members>>);

struct Members {
    watchdog: Child,
    child: Option<Child>,
    /// Removed after the group is dead, when nothing writes to it.
    _folder: Folder,
}

impl Process {
    /// Creates the folder below `parent` and starts its watchdog. [`Self::run`] then starts the
    /// program.
    pub fn prepare(parent: &Path) -> Result<Self, Fault> {
        let folder = Folder::create(parent).map_err(|error| unwritable(parent, &error))?;
        let watchdog = watchdog(folder.path()).map_err(|error| {
            Fault::new(FaultKind::Io, format!("cannot start `/bin/sh` as a watchdog: {error}"))
        })?;
        let path = folder.path().to_owned();
        let members = Members { watchdog, child: None, _folder: folder };
        Ok(Self { group: Guarded::new(Group(Some(members).into())), folder: path })
    }

    /// Starts the program, and does not wait for it. Each writer is dropped when its stream ends.
    pub fn run<W: Write + Send + 'static>(
        &mut self,
        mut command: Command,
        stdout: W,
        stderr: W,
    ) -> Result<(), Fault> {
        let mut members = self.group.0.members();
        let members = members.as_mut().ok_or(io::ErrorKind::Interrupted.into());
        members.and_then(|members| members.run(&mut command, stdout, stderr)).map_err(|error| {
            let message = format!("cannot run `{}`: {error}", command.get_program().display());
            Fault::new(FaultKind::Unavailable, message)
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Replaces a file of the folder by rename.
    pub fn write(&self, file: &str, bytes: &[u8]) -> Result<(), Fault> {
        let path = self.folder.join(file);
        // ext4 flushes a file to disk before renaming it over another, which is slow.
        let _ = fs::remove_file(&path);
        write_atomic(&path, bytes).map_err(|error| unwritable(&path, &error))
    }

    /// How the program ended, if it has.
    pub fn status(&self) -> Option<String> {
        Some(self.group.0.members().as_mut()?.child.as_mut()?.try_wait().ok()??.to_string())
    }

    /// Closes the watchdog's stdin, as happens when the harness is killed.
    #[cfg(test)]
    pub fn close_watchdog_stdin(&mut self) {
        self.group.0.members().as_mut().unwrap().watchdog.stdin = None;
    }

    #[cfg(test)]
    pub fn pid(&self) -> Pid {
        Pid::from_child(self.group.0.members().as_ref().unwrap().child.as_ref().unwrap())
    }
}

fn watchdog(folder: &Path) -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", WATCHDOG, "meshverdict-watchdog"])
        .arg(folder)
        .env("PATH", "/usr/bin:/bin")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}

impl Group {
    /// `None` once they are stopped.
    fn members(&self) -> MutexGuard<'_, Option<Members>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Stoppable for Group {
    fn stop(&self) {
        *self.members() = None;
    }
}

impl Members {
    fn id(&self) -> Pid {
        Pid::from_child(&self.watchdog)
    }

    fn run<W: Write + Send + 'static>(
        &mut self,
        command: &mut Command,
        stdout: W,
        stderr: W,
    ) -> io::Result<()> {
        command.stdin(Stdio::null()).stdout(pipe_to(stdout)?).stderr(pipe_to(stderr)?);
        self.child = Some(command.process_group(self.id().as_raw_pid()).spawn()?);
        Ok(())
    }
}

impl Drop for Members {
    fn drop(&mut self) {
        // The watchdog is reaped only below, so the id cannot have passed to another group.
        let _ = kill_process_group(self.id(), Signal::KILL);
        if let Some(child) = &mut self.child {
            // A wrapper may have left the group, and waiting for it would never end.
            let _ = child.kill();
            let _ = child.wait();
        }
        let _ = self.watchdog.wait();
    }
}

/// A pipe with a thread of its own, so that busy async workers never hold up the child's output.
fn pipe_to(mut sink: impl Write + Send + 'static) -> io::Result<io::PipeWriter> {
    let (reader, writer) = io::pipe()?;
    let mut reader = BufReader::with_capacity(64 * 1024, reader);
    let copy = move || io::copy(&mut reader, &mut sink);
    thread::Builder::new().name("child-output".into()).spawn(copy)?;
    Ok(writer)
}
