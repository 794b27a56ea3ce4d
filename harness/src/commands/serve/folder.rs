//! The folder that takes the certificates, the tokens and the configuration.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::model::source::Diagnostic;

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

    /// `object`'s keys must sort after `about`.
    pub(super) fn write_json(&self, name: &str, mut object: Value) -> Result<(), Diagnostic> {
        object["about"] = MARK.into();
        object.sort_all_objects();
        self.write(name, &format!("{object:#}\n"))
    }

    /// By rename, and readable by the owner only.
    fn write(&self, name: &str, text: &str) -> Result<(), Diagnostic> {
        let path = self.path.join(name);
        if path.symlink_metadata().is_ok() && !is_ours(&path) {
            return Err(refusal(&path, "was not written by `serve`, and is left as it is"));
        }
        let write = || {
            let mut file = NamedTempFile::new_in(&self.path)?;
            file.write_all(text.as_bytes())?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(|error| unwritable(&path, &error))
    }
}

fn is_ours(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(128).read_to_end(&mut start)).is_ok()
        && String::from_utf8_lossy(&start).contains(MARK)
}

fn unwritable(path: &Path, error: &io::Error) -> Diagnostic {
    refusal(path, &format!("cannot be written: {error}"))
}

fn refusal(path: &Path, reason: &str) -> Diagnostic {
    Diagnostic::new(format!("`{}` {reason}", path.display()))
        .help("name another folder with `--out`")
}
