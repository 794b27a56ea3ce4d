//! Finding case files, and naming them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{self, CASE_SUFFIXES, MANIFEST_SUFFIXES};
use crate::input::yaml::{self, Piece, Reader};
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
    for folder in paths.iter().filter(|path| path.is_dir() && !files::is_stdin(path)) {
        // A folder that cannot be searched has been reported above.
        let others = files::walk(folder, &[".yaml", ".yml", ".case", "case.json", "cases.json"]);
        let unseen = others.into_iter().flatten().filter(|file| seen.insert(files::identity(file)));
        errors.extend(unseen.filter_map(|file| misnamed(&file)));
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

/// An error if `path`, which is not named as a case file is, holds requests that would never run.
fn misnamed(path: &Path) -> Option<Diagnostic> {
    // Pods have `resources.requests` too, so the word alone would have every manifest parsed.
    let file = files::peek(path).ok().filter(|file| file.text.contains("requests"))?;
    let is_top_level = |line: &str| line.starts_with("requests") || line.starts_with('{');
    file.text.lines().any(is_top_level).then_some(())?;
    let (reader, mut found) = (Reader::new(&file), None);
    yaml::parse(&file.text, &reader, &mut |node, piece| {
        let document = reader.item(node, "the document");
        let requests = document.peek("requests");
        let has_caller = requests.one_or_many().any(|entry| entry.peek("from").is_present());
        if piece == Piece::Document && has_caller && !document.peek("kind").is_present() {
            found.get_or_insert_with(|| requests.key_span());
        }
        true
    });
    let message = "this case would not run, because its file's name does not end in `.case.yaml`";
    Some(Diagnostic::at(&found?, message).help("rename the file, or move it out of the folder"))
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
