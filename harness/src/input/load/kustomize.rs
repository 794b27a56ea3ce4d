//! Folders that kustomize renders. Their files are not what is deployed: the kustomization picks
//! some, patches them, and sets their namespaces and labels.

use std::path::{Path, PathBuf};

use crate::model::source::{Diagnostic, quoted};

/// The names under which kustomize looks for a folder's kustomization.
pub(super) const FILE_NAMES: &[&str] =
    &["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub(super) fn is_kustomization(path: &Path) -> bool {
    path.file_name().is_some_and(|name| FILE_NAMES.iter().any(|known| name == *known))
}

/// Fails if there are any `kustomizations`, with the command that renders one of them.
pub(super) fn refuse<'p>(
    kustomizations: impl Iterator<Item = &'p PathBuf>,
) -> Result<(), Diagnostic> {
    // An overlay is more likely to be what is deployed than a base.
    let rank = |file: &&PathBuf| (file.iter().any(|part| part == "base"), file.iter().count());
    let Some(file) = kustomizations.min_by_key(rank) else { return Ok(()) };
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new(".")).to_string_lossy();
    let argument = if folder.starts_with('-') { format!("./{folder}") } else { folder.to_string() };
    let argument = shlex::try_quote(&argument).unwrap_or_default();
    let message =
        format!("{} has a kustomization, so its files are not what is deployed", quoted(&folder));
    Err(Diagnostic::new(message).help(format!(
        "render it with `kubectl kustomize {argument}`, and pass the output as a file or on \
         standard input (`-`)"
    )))
}
