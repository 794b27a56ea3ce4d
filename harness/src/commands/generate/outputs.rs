//! The files that `generate` writes, and which files it may replace.

use std::fs;
use std::path::{Path, PathBuf};

use crate::commands::destination::{self, Content, refusal};
use crate::model::source::Diagnostic;
use crate::runtime::files::{ORDINARY, folder_of};

const SEAL: &str =
    "# Written by `meshverdict generate`, which replaces it only while it is unedited: ";
const USE_FORCE: &str = "name another file, or replace it with `--force`";

/// The file beside the case that keeps what came on standard input. Each case has its own:
/// `a.case.yaml` has `a.manifests.yaml`, and any other name is kept whole.
pub(super) fn manifests_file(case: &Path) -> PathBuf {
    let name = case.file_name().unwrap_or_default();
    let mut whole = name.to_owned();
    whole.push(".manifests.yml");
    let stem = name.to_str().and_then(|name| name.strip_suffix(".case.yaml"));
    case.with_file_name(stem.map_or(whole, |stem| format!("{stem}.manifests.yaml").into()))
}

pub(super) fn is_manifests_file(path: &Path) -> bool {
    let path = path.to_string_lossy();
    path.ends_with(".manifests.yaml") || path.ends_with(".manifests.yml")
}

/// The text that an earlier `generate` wrote to `path`, if that is what would be replaced.
/// With `force` any other regular file may be replaced too, except an input or a program.
pub(super) fn check_replaceable(path: &Path, force: bool) -> Result<Option<String>, Diagnostic> {
    let start = match Content::of(path)? {
        Content::Nothing => return Ok(None),
        Content::Stream => return Err(refusal(path, "is not a regular file")),
        Content::File(start) => start,
    };
    // It may be the Envoy, or what a script that stands for the Envoy runs.
    let is_program = start.starts_with("#!") || start.starts_with("\u{7f}ELF");
    if is_program || destination::is_input(path) {
        let what = if is_program { "a program" } else { "part of the input" };
        let why = format!("is {what}, and is left as it is");
        return Err(refusal(path, &why).help("name another file to write"));
    }
    if force {
        return Ok(None);
    }
    let text = fs::read_to_string(path).unwrap_or_default().replace("\r\n", "\n");
    let why = match text.split_once('\n') {
        Some((_, rest)) if sealed(rest) == text => return Ok(Some(text)),
        _ if text.starts_with(SEAL) => "has been edited since it was generated",
        _ => "exists, and was not generated",
    };
    Err(refusal(path, why).help(USE_FORCE))
}

/// Refuses a manifests file that a generated case other than `case` includes, as one does that
/// was renamed or copied.
pub(super) fn check_unshared(manifests: &Path, case: &Path) -> Result<(), Diagnostic> {
    let name = manifests.file_name().unwrap_or_default().to_string_lossy();
    let includes_it = |other: &PathBuf| {
        let Ok(Content::File(start)) = Content::of(other) else { return false };
        let list = start.lines().find_map(|line| line.strip_prefix("include:")).unwrap_or_default();
        let mut entries = list.split(',').map(|entry| entry.trim_matches([' ', '"', '[', ']']));
        start.starts_with(SEAL) && entries.any(|entry| entry == name)
    };
    let siblings = folder_of(manifests).read_dir().into_iter().flatten().flatten();
    let own = destination::resolved(case);
    let mut others =
        siblings.map(|entry| entry.path()).filter(|other| destination::resolved(other) != own);
    match others.find(includes_it) {
        Some(other) => {
            let why = format!("has the manifests of `{}`, and is left as it is", other.display());
            Err(refusal(manifests, &why).help(USE_FORCE))
        }
        None => Ok(()),
    }
}

pub(super) fn save(path: &Path, text: &str) -> Result<(), Diagnostic> {
    destination::replace(path, ORDINARY, |out| out.write_all(sealed(text).as_bytes()))
}

/// `text` under a first line by which it can be recognised, and an edit noticed.
fn sealed(text: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    let digits: String = digest.as_ref()[..6].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{SEAL}{digits}\n{text}")
}
