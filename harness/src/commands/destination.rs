//! The files that a command writes: what is there now, and how it is replaced.
//!
//! A command that fails early has not read all of its input, so no list of inputs can say which
//! files are safe to replace. Instead each command replaces only what it recognises as its own
//! earlier output.

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::input::load::{is_stdin, was_read};
use crate::model::source::Diagnostic;
use crate::runtime::files::{ORDINARY, folder_of, write_atomic_with};

/// How much of a file is read in order to recognise it.
const START_BYTES: u64 = 4096;
/// As many links in a row as Linux follows.
const MAX_LINKS: usize = 40;

/// What a path leads to.
pub(super) enum Content {
    /// No file, or an empty one that is not an input.
    Nothing,
    /// A pipe, a character device, or a file that the shell has opened for this process to write
    /// to. It is added to, and never replaced.
    Stream,
    /// A regular file, with its first bytes.
    File(String),
}

impl Content {
    pub fn of(path: &Path) -> Result<Self, Diagnostic> {
        let found = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::Nothing),
            found => found.map_err(|error| unwritable(path, &error))?,
        };
        let kind = found.file_type();
        if kind.is_fifo()
            || kind.is_char_device()
            || standard_output(&found).is_some()
            || links(path).any(|link| is_writable_descriptor(&link))
        {
            return Ok(Self::Stream);
        }
        if !kind.is_file() {
            let what = if kind.is_dir() { "is a folder" } else { "is not a regular file" };
            return Err(refusal(path, what).help("name a file"));
        }
        let mut start = Vec::new();
        let read = File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut start));
        Ok(match read.map_err(|error| unwritable(path, &error))? {
            0 if !is_input(path) => Self::Nothing,
            _ => Self::File(String::from_utf8_lossy(&start).into()),
        })
    }

    /// Whether it is nothing, or a file whose first bytes `is_own` recognises.
    pub fn is_replaceable(&self, is_own: impl FnOnce(&str) -> bool) -> bool {
        match self {
            Self::Nothing => true,
            Self::Stream => false,
            Self::File(start) => is_own(start),
        }
    }
}

/// Replaces the file that `path` leads to, and leaves the links on the way as they are. The caller
/// has looked at its [`Content`].
pub(super) fn replace(
    path: &Path,
    mode: u32,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Diagnostic> {
    write_atomic_with(&resolved(path), mode, write).map_err(|error| unwritable(path, &error))
}

/// Saves a file, unless something is there that is not an earlier `what`.
pub(super) fn save(
    path: &Path,
    (what, is_own): (&str, impl FnOnce(&str) -> bool),
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Diagnostic> {
    if is_stdin(path) {
        return Err(Diagnostic::new(format!("a {what} needs a file, not `-`")));
    }
    match Content::of(path)? {
        Content::Stream => append(path, write),
        content if content.is_replaceable(is_own) => replace(path, ORDINARY, write),
        _ => Err(refusal(path, "may be part of the input, and is left as it is").help(format!(
            "only an earlier {what} is replaced; name another file, or remove this one"
        ))),
    }
}

/// In lower case, without white space or a byte-order mark.
pub(super) fn squeezed(text: &str) -> String {
    text.replace(|c: char| c.is_whitespace() || c == '\u{feff}', "").to_ascii_lowercase()
}

/// Writes to a [`Content::Stream`].
pub(super) fn append(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Diagnostic> {
    let append = || {
        // Opened anew, a log would get a second offset, and the next line would overwrite this.
        let shared = standard_output(&path.metadata()?);
        let file = shared.map_or_else(|| File::options().append(true).open(path), Ok)?;
        let mut out = BufWriter::new(file);
        write(&mut out)?;
        out.flush()
    };
    append().map_err(|error| unwritable(path, &error))
}

/// Whether this process has read the file, or has it as its standard input.
pub(super) fn is_input(path: &Path) -> bool {
    was_read(path)
        || path.metadata().is_ok_and(|found| if_same_file(io::stdin().as_fd(), &found).is_some())
}

/// Where `path` leads, past any links, whether or not a file is there yet.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let end = links(path).last().unwrap_or_default();
    let in_its_folder = || Some(folder_of(&end).canonicalize().ok()?.join(end.file_name()?));
    in_its_folder().or_else(|| std::path::absolute(&end).ok()).unwrap_or(end)
}

/// `` `PATH` WHY ``.
pub(super) fn refusal(path: &Path, why: &str) -> Diagnostic {
    Diagnostic::new(format!("`{}` {why}", path.display()))
}

fn unwritable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot write `{}`: {error}", path.display()))
}

/// `path`, and then the target of each link in turn.
fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let target = |link: &PathBuf| Some(folder_of(link).join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), target).take(MAX_LINKS + 1)
}

/// A link in `/proc/PID/fd` has the owner's write bit if its descriptor is open for writing.
fn is_writable_descriptor(link: &Path) -> bool {
    let is_descriptors = |folder: PathBuf| folder.starts_with("/proc") && folder.ends_with("fd");
    folder_of(link).canonicalize().is_ok_and(is_descriptors)
        && link.symlink_metadata().is_ok_and(|link| link.mode() & 0o200 != 0)
}

/// Standard output or standard error, if it goes to this file.
fn standard_output(file: &Metadata) -> Option<File> {
    if_same_file(io::stdout().as_fd(), file).or_else(|| if_same_file(io::stderr().as_fd(), file))
}

fn if_same_file(descriptor: BorrowedFd, file: &Metadata) -> Option<File> {
    let open = File::from(descriptor.try_clone_to_owned().ok()?);
    let found = open.metadata().ok()?;
    ((found.dev(), found.ino()) == (file.dev(), file.ino())).then_some(open)
}
