//! Binaries kept on disk, one folder a version.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;
use semver::Version;

use super::Program;
use super::elf::is_truncated;
use super::progress::{Progress, print_line};
use crate::model::source::printable;
use crate::model::{Fault, FaultKind};

/// A version that is pinned for this platform, cached, or both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Release {
    pub version: Version,
    pub pinned: bool,
    /// Its binary, if cached.
    pub path: Option<PathBuf>,
}

/// One program's binaries.
pub(crate) struct Cache {
    root: PathBuf,
    file: &'static str,
}

pub(crate) fn platform() -> String {
    format!("{OS}-{ARCH}")
}

impl Cache {
    pub fn of(program: &Program) -> Result<Self, Fault> {
        let folder = match std::env::var_os("MESHVERDICT_CACHE").filter(|folder| !folder.is_empty())
        {
            Some(folder) => PathBuf::from(folder),
            None => etcetera::choose_base_strategy()
                .map_err(|error| {
                    let message = format!("no cache folder ({error}); set MESHVERDICT_CACHE");
                    Fault::new(FaultKind::Unavailable, message)
                })?
                .cache_dir()
                .join("meshverdict"),
        };
        // Machines of different kinds may share a home folder.
        let root = folder.join(program.name.to_lowercase()).join(platform());
        Ok(Self { root, file: program.file })
    }

    fn binary(&self, version: &Version) -> PathBuf {
        self.root.join(version.to_string()).join(self.file)
    }

    /// The `pinned` versions and the cached ones, oldest first.
    pub fn list(&self, pinned: &[Version]) -> Vec<Release> {
        let folders = fs::read_dir(&self.root).into_iter().flatten().flatten();
        let mut versions: Vec<Version> = folders
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(|version| is_whole(&self.binary(version)))
            .chain(pinned.iter().cloned())
            .collect();
        versions.sort();
        versions.dedup();
        let release = |version| Release {
            pinned: pinned.contains(&version),
            path: Some(self.binary(&version)).filter(|path| is_whole(path)),
            version,
        };
        versions.into_iter().map(release).collect()
    }

    /// The path of this version's binary. Unless it is cached, `activity` is shown while `make`
    /// makes it in the empty folder that it is given.
    pub async fn install(
        &self,
        version: &Version,
        activity: String,
        make: impl AsyncFnOnce(&Path, &Progress) -> Result<PathBuf, Fault>,
    ) -> Result<PathBuf, Fault> {
        let binary = self.binary(version);
        if is_whole(&binary) {
            return Ok(binary);
        }
        if binary.is_file() {
            let path = binary.display().to_string();
            print_line(&format!("warning: the cached `{}` is truncated", printable(&path)));
        }
        let progress = Progress::show(activity);
        let _lock = self.lock(version).await.map_err(|error| self.unwritable(&error))?;
        if is_whole(&binary) {
            return Ok(binary);
        }
        // The name is fixed, so each attempt removes what a killed attempt left behind.
        let name = format!("{version}.partial");
        let _ = fs::remove_dir_all(self.root.join(&name));
        let staging = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempdir_in(&self.root);
        let staging = staging.map_err(|error| self.unwritable(&error))?;
        let made = make(staging.path(), &progress).await?;
        move_into_place(&made, &binary).map_err(|error| self.unwritable(&error))?;
        Ok(binary)
    }

    /// Polls, because a blocked thread could not be cancelled by Ctrl-C.
    async fn lock(&self, version: &Version) -> io::Result<File> {
        fs::create_dir_all(&self.root)?;
        let file = File::create(self.root.join(format!("{version}.lock")))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) => {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
        }
    }

    fn unwritable(&self, error: &io::Error) -> Fault {
        let message = format!(
            "cannot write to the cache `{}`: {error}; set MESHVERDICT_CACHE to another folder",
            self.root.display()
        );
        Fault::new(FaultKind::Unavailable, message)
    }
}

fn is_whole(binary: &Path) -> bool {
    binary.is_file() && !is_truncated(binary)
}

fn move_into_place(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map(fs::create_dir_all).transpose()?;
    fs::rename(from, to)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::DEFAULT_ENVOY;
    use crate::runtime::files::write_atomic;

    #[tokio::test]
    async fn only_whole_binaries_count_as_cached() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache { root: root.path().to_owned(), file: "envoy" };
        for file in ["9.0.0/envoy", "9.1.0.partial/envoy", "9.2.0/other", "9.3.0.lock"] {
            write_atomic(&root.path().join(file), b"#!/bin/sh").unwrap();
        }
        write_atomic(&root.path().join("9.4.0/envoy"), b"").unwrap();
        let version = Version::new(9, 0, 0);
        let never = async |_: &Path, _: &Progress| Err(Fault::new(FaultKind::Io, "not cached"));
        let path = cache.install(&version, String::new(), never).await.unwrap();

        let releases = cache.list(&[DEFAULT_ENVOY]);

        assert_eq!(releases.last(), Some(&Release { version, pinned: false, path: Some(path) }));
        assert!(releases.contains(&Release { version: DEFAULT_ENVOY, pinned: true, path: None }));
    }
}
