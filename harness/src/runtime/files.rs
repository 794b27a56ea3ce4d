//! Writing a file so that no reader sees half of it.

use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

/// The mode of a new file, of which the umask decides the rest.
pub(crate) const ORDINARY: u32 = 0o666;
pub(crate) const OWNER_ONLY: u32 = 0o600;

/// As [`write_atomic_with`], for an ordinary file whose content is at hand.
pub(crate) fn write_atomic(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_atomic_with(path, ORDINARY, |out| out.write_all(bytes))
}

/// Replaces `path` by rename, creating its folders. A file that is there passes on its mode and
/// its owner, and a new one gets `mode`.
pub(crate) fn write_atomic_with(
    path: &Path,
    mode: u32,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;
    let old = path.metadata().ok();
    let permissions = Permissions::from_mode(if old.is_some() { OWNER_ONLY } else { mode });
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    if let Some(old) = old {
        // Only root may give a file away, and some file systems have neither owners nor modes.
        let _ = fchown(&file, None, Some(old.gid()));
        let _ = fchown(&file, Some(old.uid()), None);
        let _ = file.as_file().set_permissions(old.permissions());
    }
    let mut out = BufWriter::new(&mut file);
    write(&mut out)?;
    out.into_inner()?;
    file.persist(path)?;
    Ok(())
}

/// The parent of `path`, which is `.` for a bare name.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
