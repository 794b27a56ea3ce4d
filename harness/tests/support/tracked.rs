//! A program behind a wrapper that records each of its processes, to see what a run leaves behind.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::Sandbox;
use super::running::Running;

/// A sandbox with its own temporary folder.
pub struct Tracked {
    pub sandbox: Sandbox,
    /// `envoy` or `istiod`.
    program: &'static str,
}

impl Tracked {
    /// `case` becomes the one case of the sandbox.
    pub fn new(program: &'static str, case: &str) -> Self {
        let sandbox = Sandbox::with("cases/a.case.yaml", case);
        let installed = sandbox.run(&format!("{program} install --format json")).exits(0).json();
        let (binary, pids) = (installed["paths"][0].as_str().unwrap(), sandbox.path("pids"));
        let [binary, pids] =
            [binary, pids.to_str().unwrap()].map(|path| shlex::try_quote(path).unwrap());
        sandbox.write("pids", "");
        sandbox.write(program, format!("#!/bin/sh\necho $$ >> {pids}\nexec {binary} \"$@\"\n"));
        fs::set_permissions(sandbox.path(program), Permissions::from_mode(0o755)).unwrap();
        fs::create_dir(sandbox.path("tmp")).unwrap();
        Self { sandbox, program }
    }

    pub fn start(&self, arguments: &str) -> Running {
        let plain = self.sandbox.command(&format!("{arguments} --{0} ./{0}", self.program));
        // If the tests run under `nohup`, the program would ignore a hangup too.
        let mut command = Command::new("env");
        command.arg("--default-signal=HUP").arg(plain.get_program()).args(plain.get_args());
        command.current_dir(self.sandbox.root()).env_remove("CLICOLOR_FORCE").stdin(Stdio::null());
        Running::start(command.env("TMPDIR", self.sandbox.path("tmp")))
    }

    /// In the order in which they started.
    pub fn pids(&self) -> Vec<i32> {
        self.sandbox.read("pids").lines().map(|pid| pid.parse().unwrap()).collect()
    }

    pub fn signal_first(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pids()[0]).unwrap(), signal).unwrap();
    }

    pub fn temporary(&self) -> Vec<PathBuf> {
        fs::read_dir(self.sandbox.path("tmp")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    /// The processes that still run, and the temporary files, which include keys.
    pub fn leftovers(&self) -> Vec<String> {
        let alive = |pid: &String| {
            let state =
                Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
            state.trim_ascii().first().is_some_and(|state| *state != b'Z')
        };
        let files = self.temporary().into_iter().map(|path| path.display().to_string());
        self.pids().iter().map(i32::to_string).filter(alive).chain(files).collect()
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        assert_eq!(self.leftovers(), [""; 0]);
    }
}
