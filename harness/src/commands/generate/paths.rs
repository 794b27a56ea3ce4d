//! The files that the case includes.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::analysis::scopes;
use crate::input::load::{self, Input};
use crate::model::source::{Diagnostic, SourceFile, Span, quoted};
use crate::runtime::files::folder_of;

/// Each path as seen from the folder of `output`, which is created.
pub(super) fn includes(paths: &[PathBuf], output: &Path) -> Result<Vec<String>, Diagnostic> {
    let failed = |path: &Path, why: &dyn std::fmt::Display| {
        Diagnostic::new(format!("cannot use {}: {why}", quoted(&path.to_string_lossy())))
    };
    let folder = folder_of(output);
    let created = fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
    let folder = created.map_err(|error| failed(folder, &error))?;
    let include = |path: &PathBuf| {
        if !path.is_dir() && !path.is_file() {
            let error = failed(path, &"a case can include only files and folders");
            return Err(error.help("pipe it in, and name it `-`"));
        }
        let target = path.canonicalize().map_err(|error| failed(path, &error))?;
        let text = relative(&folder, &target).into_os_string().into_string();
        text.map_err(|_| failed(path, &"its name is not UTF-8"))
    };
    paths.iter().map(include).collect()
}

fn relative(folder: &Path, target: &Path) -> PathBuf {
    let shared = folder.components().zip(target.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let path: PathBuf = up.chain(target.components().skip(shared)).collect();
    if path.as_os_str().is_empty() { ".".into() } else { path }
}

/// Standard input less its Secrets.
pub(super) fn piped(input: &Input) -> Result<String, Diagnostic> {
    let file = load::read(Path::new("-"))?;
    let metas = (scopes(input).into_iter().map(|(_, meta, _)| meta))
        .chain(input.pod_owners.iter().map(|object| &object.meta))
        .chain(input.services.iter().map(|object| &object.meta))
        .chain(input.namespaces.iter().map(|object| &object.meta))
        .chain(input.gateways.iter().map(|object| &object.meta))
        .chain(input.api_gateways.iter().map(|object| &object.meta))
        .chain(input.destination_rules.iter().map(|object| &object.meta))
        .chain(input.service_entries.iter().map(|object| &object.meta))
        .chain(input.sidecars.iter().map(|object| &object.meta));
    let spans = metas.map(|meta| &meta.span).chain(input.cases.iter().map(|case| &case.span));
    let needed = spans.filter(|span| Arc::ptr_eq(&span.file, &file)).map(|span| span.line);
    without_secrets(&file, &needed.collect())
}

/// Drops each document that may hold a secret, unless one of the `needed` lines is in it.
fn without_secrets(file: &Arc<SourceFile>, needed: &HashSet<u32>) -> Result<String, Diagnostic> {
    let (mut kept, mut is_secret) = (String::new(), false);
    for (text, line) in file.text.split_inclusive('\n').zip(1..) {
        let span = Span { file: file.clone(), line, column: 1, width: 1 };
        // A `jwks` line is hidden too, in a document that is otherwise harmless.
        if !text.contains("jwks") || line == 1 {
            is_secret = span.line_to_show().is_none();
        }
        if !is_secret {
            kept.push_str(text);
        } else if needed.contains(&line) {
            let message =
                "standard input may contain a Secret in one document with what the case needs";
            return Err(
                Diagnostic::at(&span, message).help("save the manifests to a file, and name that")
            );
        }
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::below("/a", "/a/b/c.yaml", "b/c.yaml")]
    #[case::beside("/a/tests", "/a/deploy", "../deploy")]
    #[case::same("/a", "/a", ".")]
    #[case::shared_letters_only("/a/deploy-tests", "/a/deploy", "../deploy")]
    fn paths_are_relative(#[case] folder: &str, #[case] target: &str, #[case] wanted: &str) {
        assert_eq!(relative(Path::new(folder), Path::new(target)), Path::new(wanted));
    }
}
