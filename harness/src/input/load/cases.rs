//! Finding case files, and naming them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{self, CASE_SUFFIXES, MANIFEST_SUFFIXES};
use crate::model::source::{Diagnostic, Diagnostics, SourceFile};

/// A case that is yet to be loaded.
#[derive(Clone)]
pub(crate) struct CaseFile {
    /// Such as `tcp/deny-cuts-tcp`.
    pub name: String,
    /// `-` for standard input.
    pub path: PathBuf,
    text: Option<Arc<SourceFile>>,
}

impl CaseFile {
    /// A case that is not on disk. Messages call it `path`, and its includes are relative to that.
    pub fn in_memory(
        name: impl Into<String>,
        path: impl Into<PathBuf>,
        text: impl Into<String>,
    ) -> Self {
        let path = path.into();
        Self { name: name.into(), text: Some(SourceFile::new(path.to_string_lossy(), text)), path }
    }

    pub(super) fn source(&self) -> Result<Arc<SourceFile>, Diagnostic> {
        self.text.clone().map_or_else(|| files::read(&self.path), Ok)
    }
}

impl std::fmt::Debug for CaseFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.name, self.path.display())
    }
}

/// Every case below `paths`, sorted by name. A file that is named itself is a case whatever it is
/// called. Cases that would share a name are named by their whole paths.
pub(crate) fn find_cases(paths: &[PathBuf]) -> Result<Vec<CaseFile>, Diagnostics> {
    let (mut cases, mut errors, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for path in paths {
        match below(path) {
            Ok(found) => cases
                .extend(found.into_iter().filter(|case| seen.insert(files::identity(&case.path)))),
            Err(error) => errors.push(error),
        }
    }
    if cases.is_empty() && errors.is_empty() {
        errors.push(Diagnostic::new("no case was named"));
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    rename_clashes(&mut cases, name_of);
    rename_clashes(&mut cases, |path| path.to_string_lossy().into());
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(cases)
}

fn below(path: &Path) -> Result<Vec<CaseFile>, Diagnostic> {
    let case = |name, path| CaseFile { name, path, text: None };
    if files::is_stdin(path) {
        return Ok(vec![case("stdin".into(), path.into())]);
    }
    if !path.metadata().map_err(|error| files::unreadable(path, &error))?.is_dir() {
        let name = name_of(path.file_name().map_or(path, Path::new));
        return Ok(vec![case(name, files::tidy(path))]);
    }
    let found = files::walk(path, CASE_SUFFIXES)?;
    if found.is_empty() {
        let message = format!("there is no case below `{}`", path.display());
        return Err(Diagnostic::new(message).help("a case file's name ends in `.case.yaml`"));
    }
    let root = files::tidy(path);
    Ok(found
        .into_iter()
        .map(|file| case(name_of(file.strip_prefix(&root).unwrap_or(&file)), file))
        .collect())
}

fn name_of(path: &Path) -> String {
    let path = path.to_string_lossy();
    let stem = files::strip_suffix(&path, &[CASE_SUFFIXES, MANIFEST_SUFFIXES].concat());
    stem.filter(|stem| !stem.is_empty()).unwrap_or(&path).into()
}

fn rename_clashes(cases: &mut [CaseFile], name: impl Fn(&Path) -> String) {
    let mut counts = HashMap::new();
    for case in cases.iter() {
        *counts.entry(case.name.clone()).or_insert(0) += 1;
    }
    for case in cases {
        if counts[&case.name] > 1 {
            case.name = name(&case.path);
        }
    }
}
