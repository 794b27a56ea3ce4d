//! From paths to text.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use walkdir::WalkDir;

use super::{kustomize, text};
use crate::model::source::{Diagnostic, SourceFile, did_you_mean};

const MAX_FILE_MIB: u64 = 256;

/// Every file that this process has read as input, by [`identity`].
static READ: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Whether `path` is one of the inputs, which no command may overwrite.
pub(crate) fn was_read(path: &Path) -> bool {
    READ.lock().unwrap_or_else(PoisonError::into_inner).contains(&identity(path))
}

pub(crate) fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// The same for every path to one file.
pub(super) fn identity(path: &Path) -> PathBuf {
    path.canonicalize().ok().filter(|_| !is_stdin(path)).unwrap_or_else(|| path.into())
}

/// `path` without the `.` and `..` that joining leaves, where that is still the same file.
pub(super) fn tidy(path: &Path) -> PathBuf {
    let mut short = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if short.file_name().is_some() => _ = short.pop(),
            _ => short.push(part),
        }
    }
    let same =
        short == path || (!short.as_os_str().is_empty() && identity(&short) == identity(path));
    if same && !is_stdin(&short) { short } else { path.into() }
}

/// A file, a pipe, or for `-` standard input, which gives the same text each time.
pub(crate) fn read(path: &Path) -> Result<Arc<SourceFile>, Diagnostic> {
    static STDIN: OnceLock<Result<Arc<SourceFile>, Diagnostic>> = OnceLock::new();
    if is_stdin(path) {
        let read = || match io::stdin().is_terminal() {
            true => Err(Diagnostic::new("`-` reads standard input, and nothing is piped in")),
            false => decode("<stdin>", io::stdin().lock(), 0),
        };
        return STDIN.get_or_init(read).clone();
    }
    READ.lock().unwrap_or_else(PoisonError::into_inner).insert(identity(path));
    peek(path)
}

/// A file that is looked into, and is not an input.
pub(super) fn peek(path: &Path) -> Result<Arc<SourceFile>, Diagnostic> {
    let file = File::open(path).map_err(|error| unreadable(path, &error))?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    decode(&path.to_string_lossy(), file, size)
}

fn decode(name: &str, source: impl Read, size: u64) -> Result<Arc<SourceFile>, Diagnostic> {
    let limit = MAX_FILE_MIB << 20;
    let too_large = || {
        Diagnostic::new(format!("{name} is larger than {MAX_FILE_MIB} MiB"))
            .help("split it into several files")
    };
    if size > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    let mut source = source.take(limit);
    let more = source.read_to_end(&mut bytes).and_then(|_| source.into_inner().read(&mut [0]));
    if more.map_err(|error| unreadable(Path::new(name), &error))? > 0 {
        return Err(too_large());
    }
    text::decode(name, bytes)
}

pub(super) fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    let name = path.display();
    if error.kind() != io::ErrorKind::NotFound {
        return Diagnostic::new(format!("cannot read `{name}`: {}", error.kind()));
    }
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let siblings = folder.read_dir().into_iter().flatten().flatten();
    let mut siblings: Vec<_> =
        siblings.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    siblings.sort();
    let wanted = path.file_name().unwrap_or_default().to_string_lossy();
    let help = did_you_mean(&wanted, siblings.iter().filter(|name| **name != wanted));
    Diagnostic { help, ..Diagnostic::new(format!("`{name}` does not exist")) }
}

/// The file's name without the first of `suffixes` that it ends in, in any letter case.
pub(super) fn strip_suffix<'n>(name: &'n str, suffixes: &[&str]) -> Option<&'n str> {
    suffixes.iter().find_map(|suffix| {
        let (stem, end) = name.split_at_checked(name.len().checked_sub(suffix.len())?)?;
        end.eq_ignore_ascii_case(suffix).then_some(stem)
    })
}

pub(super) const MANIFEST_SUFFIXES: &[&str] = &[".yaml", ".yml", ".json"];
pub(super) const CASE_SUFFIXES: &[&str] = &[".case.yaml", ".case.yml"];

pub(super) fn ends_in(path: &Path, suffixes: &[&str]) -> bool {
    strip_suffix(&path.to_string_lossy(), suffixes).is_some()
}

/// The regular files below `folder` that end in one of `suffixes`, sorted. Links are followed,
/// and no folder is entered twice.
pub(super) fn walk(folder: &Path, suffixes: &[&str]) -> Result<Vec<PathBuf>, Diagnostic> {
    let mut entered = std::collections::HashSet::new();
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let wanted = |entry: &walkdir::DirEntry| match entry.file_type().is_dir() {
        true => entry.file_name() != ".git" && entered.insert(identity(entry.path())),
        false => true,
    };
    let is_wanted = |path: &Path| ends_in(path, suffixes) && !is_litter(path);
    let mut files = Vec::new();
    for entry in walk.filter_entry(wanted) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_wanted(entry.path()) => {
                files.push(tidy(entry.path()))
            }
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(folder);
                // A folder that cannot be read may hold a policy; a dangling link of another name does not.
                let matters = is_wanted(path) || path.exists();
                if let Some(cause) = error.io_error().filter(|_| matters) {
                    return Err(unreadable(path, cause));
                }
            }
        }
    }
    Ok(files)
}

/// macOS's resource forks and Emacs's locks, which take the name of the file beside them.
fn is_litter(path: &Path) -> bool {
    path.file_name().is_some_and(|name| matches!(name.as_encoded_bytes(), [b'.', b'_' | b'#', ..]))
}

/// The manifests below `folder` that are `wanted`. One that is in a kustomization's folder, or
/// below it, is an error.
pub(super) fn manifests(
    folder: &Path,
    wanted: impl Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>, Diagnostic> {
    let all = walk(folder, &[MANIFEST_SUFFIXES, kustomize::FILE_NAMES].concat())?;
    let kustomizations = all.iter().filter(|file| kustomize::is_kustomization(file));
    let found: Vec<_> = all.iter().filter(|file| wanted(file)).collect();
    let reached: BTreeSet<_> = found.iter().flat_map(|file| file.ancestors()).collect();
    kustomize::refuse(
        kustomizations.filter(|file| file.parent().is_some_and(|folder| reached.contains(folder))),
    )?;
    Ok(found.into_iter().filter(|file| ends_in(file, MANIFEST_SUFFIXES)).cloned().collect())
}

/// The manifests that a glob finds, relative to `folder`.
pub(super) fn glob(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, Diagnostic> {
    let is_pattern =
        |part: &Component| part.as_os_str().to_string_lossy().contains(['*', '?', '[']);
    let parts = || Path::new(pattern).components();
    let fixed = parts().take_while(|part| !is_pattern(part));
    let root: PathBuf = Path::new(".").join(folder).components().chain(fixed).collect();
    let rest: PathBuf = parts().skip_while(|part| !is_pattern(part)).collect();
    let rest = glob::Pattern::new(&rest.to_string_lossy())
        .map_err(|error| Diagnostic::new(format!("invalid glob: {}", error.msg)))?;
    let options =
        glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    // Matching what a walk finds is safe from link loops, which the crate's own search is not.
    let root = tidy(&root);
    let found = |file: &Path| {
        let relative = file.strip_prefix(&root).unwrap_or(file);
        let mut ancestors = relative.ancestors().filter(|path| !path.as_os_str().is_empty());
        ancestors.any(|path| rest.matches_path_with(path, options))
    };
    manifests(&root, found)
}
