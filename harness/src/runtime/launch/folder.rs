//! A private temporary folder for a running program's configuration, which may include keys.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use crate::model::{Fault, FaultKind};

const PREFIX: &str = "meshverdict-run-";

/// Removed when dropped. Its lock tells [`sweep`] that the owner is alive.
pub(crate) struct Folder {
    folder: TempDir,
    _lock: File,
}

impl Folder {
    pub fn create(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        let lock = File::open(folder.path())?;
        lock.lock()?;
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes the folders of runs that were killed together with their watchdogs. A folder that cannot
/// be removed belongs to another user, and is skipped.
pub(crate) fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let path = entry.path();
        // Files are written under the lock, so a folder still being set up is spared.
        let abandoned = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && fs::read_dir(&path).is_ok_and(|mut files| files.next().is_some())
            && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok());
        if abandoned {
            let _ = fs::remove_dir_all(path);
        }
    }
}

pub(crate) fn unwritable(path: &Path, error: &io::Error) -> Fault {
    Fault::new(FaultKind::Io, format!("cannot write to `{}`: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_folders_are_swept() {
        let parent = tempfile::tempdir().unwrap();
        let live = Folder::create(parent.path()).unwrap();
        let [dead, new, foreign] = ["meshverdict-run-dead", "meshverdict-run-new", "other"]
            .map(|name| parent.path().join(name));
        fs::create_dir(&new).unwrap();
        for folder in [live.path(), &dead, &foreign] {
            crate::runtime::files::write_atomic(&folder.join("lds.json"), b"{}").unwrap();
        }

        sweep(parent.path());

        let left = [live.path(), &dead, &new, &foreign].map(Path::exists);
        assert_eq!(left, [true, false, true, true]);
        assert_eq!(fs::metadata(live.path()).unwrap().permissions().mode() & 0o777, 0o700);
    }
}
