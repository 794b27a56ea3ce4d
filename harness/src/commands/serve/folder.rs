//! The folder that takes the certificates, the tokens and the configuration.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::commands::destination::{self, Content};
use crate::model::source::Diagnostic;
use crate::runtime::files::OWNER_ONLY;

/// Written near the start of every file. A file without it is never replaced.
const MARK: &str = "Written by meshverdict serve, for tests only";

/// Locked, so that a second `serve` cannot replace the key that a first one's commands use.
pub(crate) struct Folder {
    /// Absolute, so that the commands work from anywhere.
    pub(super) path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self, Diagnostic> {
        let open = || {
            fs::create_dir_all(path)?;
            Ok((std::path::absolute(path)?, File::open(path)?))
        };
        let (absolute, lock) = open().map_err(|error| unwritable(path, &error))?;
        if absolute.to_str().is_none() {
            return Err(refusal(path, "has a path that is not UTF-8"));
        }
        // A file system with no locks is no reason to stop.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(refusal(path, "is in use by another `meshverdict serve`"));
        }
        Ok(Self { path: absolute, _lock: lock })
    }

    /// Readers of PEM skip the text ahead of the first block.
    pub(super) fn write_pem(&self, name: &str, pem: &str) -> Result<(), Diagnostic> {
        self.write(name, &format!("{MARK}\n{pem}"))
    }

    pub(super) fn write_script(&self, name: &str, command: &str) -> Result<(), Diagnostic> {
        self.write(name, &format!("# {MARK}\n{command}\n"))
    }

    /// `object`'s keys must sort after `about`.
    pub(super) fn write_json(&self, name: &str, mut object: Value) -> Result<(), Diagnostic> {
        object["about"] = MARK.into();
        object.sort_all_objects();
        self.write(name, &format!("{object:#}\n"))
    }

    /// A new file is readable by its owner only.
    fn write(&self, name: &str, text: &str) -> Result<(), Diagnostic> {
        let path = self.path.join(name);
        // The mark is on the first line, or on the second in JSON.
        let is_marked = |start: &str| start.lines().take(2).any(|line| line.contains(MARK));
        if !Content::of(&path)?.is_replaceable(is_marked) {
            return Err(refusal(&path, "was not written by `serve`, and is left as it is"));
        }
        destination::replace(&path, OWNER_ONLY, |out| out.write_all(text.as_bytes()))
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Diagnostic {
    refusal(path, &format!("cannot be written: {error}"))
}

fn refusal(path: &Path, reason: &str) -> Diagnostic {
    destination::refusal(path, reason).help("name another folder with `--out`")
}
