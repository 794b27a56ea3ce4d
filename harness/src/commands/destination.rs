//! The files that a command is told to write.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::input::load::{is_stdin, was_read};
use crate::model::source::Diagnostic;

/// Writes a file by rename, unless it is one that was read as input.
pub(super) fn save(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Diagnostic> {
    if was_read(path) {
        return Err(is_input(path));
    }
    // A rename would put a plain file in the place of a pipe or a device.
    let written = if path.metadata().is_ok_and(|it| !it.is_file()) {
        File::options().write(true).open(path).map(BufWriter::new).and_then(|mut out| {
            write(&mut out)?;
            out.flush()
        })
    } else {
        crate::runtime::files::write_atomic_with(&resolved(path), write)
    };
    written.map_err(|error| Diagnostic::new(format!("cannot write `{}`: {error}", path.display())))
}

/// Refuses a report's path that may be an input, even one that the run will not get to read.
pub(super) fn check_report(path: &Path, named: &[&Path]) -> Result<(), Diagnostic> {
    if is_stdin(path) {
        return Err(Diagnostic::new("a report needs a file, not `-`")
            .help("`--format json` prints to standard output"));
    }
    let is_yaml = path
        .extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml"));
    if path.is_dir() {
        return Err(
            Diagnostic::new(format!("`{}` is a folder", path.display())).help("name a file")
        );
    }
    if is_yaml || path.is_file() && named.iter().any(|it| resolved(it) == resolved(path)) {
        return Err(is_input(path));
    }
    Ok(())
}

/// Where `path` leads, past any links, whether or not a file is there yet.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let in_its_folder = || {
        Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(in_its_folder).unwrap_or_else(|| path.into())
}

fn is_input(path: &Path) -> Diagnostic {
    let message = format!("`{}` may be part of the input, and is left as it is", path.display());
    Diagnostic::new(message).help("name a file that is neither an input nor, for a report, YAML")
}
