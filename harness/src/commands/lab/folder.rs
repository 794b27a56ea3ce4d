//! The learner's folder: the files that they edit, and how far they have come.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::lesson::{Edit, Lesson};
use crate::commands::destination::{self, Content};
use crate::model::source::Diagnostic;
use crate::runtime::files::ORDINARY;

/// Where the folders of all labs go, below the current one.
const HOME: &str = "meshverdict-labs";
const PROGRESS: &str = ".progress";

/// How one finished step went.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Score {
    pub asked: u32,
    pub right: u32,
}

/// Where one lab's edits are made. Nothing is written for a lab that has none.
pub(crate) struct Folder {
    path: PathBuf,
    has_edits: bool,
    /// The temporary folder with the model solutions, under `--solution`.
    scratch: Option<TempDir>,
}

impl Folder {
    /// The learner's own, below `home`.
    pub fn of_learner(lesson: &Lesson, home: Option<&Path>) -> Result<Self, Diagnostic> {
        let path = home.unwrap_or(Path::new(HOME)).join(&lesson.name);
        let has_edits = lesson.edits().next().is_some();
        let own =
            lesson.folder.as_ref().and_then(|own| Path::new(".").join(own).canonicalize().ok());
        if has_edits && own.is_some() && own == path.canonicalize().ok() {
            let message = format!("`{}` is the lab itself, with its solutions", path.display());
            return Err(Diagnostic::new(message).help("name another place with `--dir`"));
        }
        Ok(Self { path, has_edits, scratch: None })
    }

    /// A temporary one, with every edit made.
    pub fn of_solution(lesson: &Lesson) -> Result<Self, Diagnostic> {
        let scratch =
            TempDir::new().map_err(|error| failed("write", &std::env::temp_dir(), &error))?;
        let folder = Self { path: scratch.path().into(), has_edits: false, scratch: Some(scratch) };
        for Edit { solution, .. } in lesson.edits() {
            folder.create(&solution.name, solution.text().as_bytes())?;
        }
        Ok(folder)
    }

    pub(super) fn is_solution(&self) -> bool {
        self.scratch.is_some()
    }

    /// Whether the next run goes on from the last finished step.
    pub(super) fn resumes(&self) -> bool {
        self.has_edits
    }

    pub(super) fn root(&self) -> &Path {
        &self.path
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub(super) fn read(&self, name: &str) -> Result<String, Diagnostic> {
        let path = self.path(name);
        let bytes = std::fs::read(&path).map_err(|error| failed("read", &path, &error))?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// Creates the file to edit unless it exists, and returns its starting text.
    pub(super) fn create_starter(
        &self,
        lesson: &Lesson,
        edit: &Edit,
    ) -> Result<String, Diagnostic> {
        let mut earlier = lesson.edits().take_while(|other| !std::ptr::eq(*other, edit));
        let is_earlier_work = earlier.any(|other| *other.solution.name == *edit.from.name);
        let start =
            if is_earlier_work { self.read(&edit.from.name)? } else { edit.from.text().into() };
        self.create(&edit.solution.name, start.as_bytes())?;
        Ok(start)
    }

    /// Leaves whatever already has that name as it is.
    fn create(&self, name: &str, content: &[u8]) -> Result<(), Diagnostic> {
        let path = self.path(name);
        if path.symlink_metadata().is_ok() {
            return Ok(());
        }
        let write = || {
            std::fs::create_dir_all(&self.path)?;
            io::Write::write_all(&mut std::fs::File::create_new(&path)?, content)
        };
        write().map_err(|error| failed("write", &path, &error))
    }

    /// The scores of the steps that earlier runs finished; none if the record cannot be read.
    pub(super) fn progress(&self) -> Vec<Score> {
        let record = self.has_edits.then(|| self.read(PROGRESS).ok()).flatten();
        record.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    pub(super) fn save_progress(&self, scores: &[Score]) -> Result<(), Diagnostic> {
        if !self.has_edits {
            return Ok(());
        }
        let path = self.path(PROGRESS);
        let record = serde_json::json!(scores).to_string();
        let is_record = |start: &str| serde_json::from_str::<Vec<Score>>(start).is_ok();
        if !Content::of(&path)?.is_replaceable(is_record) {
            let why = "is not a lab's record of progress, and is left as it is";
            return Err(destination::refusal(&path, why).help("remove it"));
        }
        destination::replace(&path, ORDINARY, |out| out.write_all(record.as_bytes()))
    }

    /// The next run starts at the first step, with the learner's files as they are.
    pub fn forget_progress(&self) -> Result<(), Diagnostic> {
        let path = self.path(PROGRESS);
        match self.has_edits.then(|| std::fs::remove_file(&path)) {
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => {
                Err(failed("remove", &path, &error))
            }
            _ => Ok(()),
        }
    }
}

fn failed(verb: &str, path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot {verb} `{}`: {error}", path.display()))
}
