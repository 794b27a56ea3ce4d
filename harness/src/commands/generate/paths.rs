//! The files that the case includes, and which files may be replaced.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::analysis::scopes;
use crate::input::load::{self, Input};
use crate::model::source::{Diagnostic, SourceFile, Span, quoted};

const SEAL: &str =
    "# Written by `meshverdict generate`, which replaces it only while it is unedited: ";

/// `text` under a first line by which it can be recognised, and an edit noticed.
pub(crate) fn sealed(text: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    let digits: String = digest.as_ref()[..6].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{SEAL}{digits}\n{text}")
}

/// An input is never replaced; with `force`, any other regular file may be.
pub(crate) fn check_replaceable(path: &Path, force: bool) -> Result<(), Diagnostic> {
    let refuse = |why: &str| Diagnostic::new(format!("{} {why}", quoted(&path.to_string_lossy())));
    let text = match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Ok(found) if !found.is_file() => return Err(refuse("is not a regular file")),
        _ if load::was_read(path) => {
            return Err(refuse("is part of the input, and is left as it is")
                .help("name another file to write"));
        }
        _ if force => return Ok(()),
        _ => fs::read_to_string(path).unwrap_or_default().replace("\r\n", "\n"),
    };
    let why = match text.split_once('\n') {
        Some((_, rest)) if sealed(rest) == text => return Ok(()),
        _ if text.starts_with(SEAL) => "has been edited since it was generated",
        _ => "exists, and was not generated",
    };
    Err(refuse(why).help("name another file, or replace it with `--force`"))
}

/// Each path as seen from the folder of `output`, which is created.
pub(super) fn includes(paths: &[PathBuf], output: &Path) -> Result<Vec<String>, Diagnostic> {
    let failed = |path: &Path, why: &dyn std::fmt::Display| {
        Diagnostic::new(format!("cannot use {}: {why}", quoted(&path.to_string_lossy())))
    };
    let folder = output.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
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

/// Standard input less its Secrets, and the file beside `output` in which to keep it.
pub(super) fn piped(input: &Input, output: &Path) -> Result<(PathBuf, String), Diagnostic> {
    let file = load::read(Path::new("-"))?;
    let metas = (scopes(input).into_iter().map(|(_, meta, _)| meta))
        .chain(input.pod_owners.iter().map(|it| &it.meta))
        .chain(input.services.iter().map(|it| &it.meta))
        .chain(input.namespaces.iter().map(|it| &it.meta))
        .chain(input.gateways.iter().map(|it| &it.meta))
        .chain(input.api_gateways.iter().map(|it| &it.meta))
        .chain(input.destination_rules.iter().map(|it| &it.meta))
        .chain(input.service_entries.iter().map(|it| &it.meta))
        .chain(input.sidecars.iter().map(|it| &it.meta));
    let spans = metas.map(|meta| &meta.span).chain(input.cases.iter().map(|case| &case.span));
    let needed = spans.filter(|span| Arc::ptr_eq(&span.file, &file)).map(|span| span.line);

    let name = output.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split('.').next().unwrap_or_default();
    let text = without_secrets(&file, &needed.collect())?;
    Ok((output.with_file_name(format!("{stem}.manifests.yaml")), text))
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
                "standard input may hold a Secret in one document with what the case needs";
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
