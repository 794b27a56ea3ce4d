//! A lab: a folder of ordinary cases, and a `lesson.yaml` that orders them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use include_dir::{Dir, include_dir};

use crate::commands::lint;
use crate::input::load;
use crate::input::yaml::{self, Cursor, Piece, Reader};
use crate::model::source::{Diagnostic, Diagnostics, SourceFile, Spanned, did_you_mean, quoted};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/cases/labs");
const LESSON: &str = "lesson.yaml";

/// One lab.
pub(crate) struct Lesson {
    pub name: String,
    pub title: String,
    pub(super) steps: Vec<Step>,
    /// Where its files are, unless it is built in.
    pub(super) folder: Option<PathBuf>,
    order: Option<u8>,
}

/// Some text, perhaps a file to edit, and questions about one case.
pub(super) struct Step {
    pub title: String,
    pub case: LabFile,
    pub say: String,
    pub show: Show,
    pub edit: Option<Edit>,
    pub ask: Vec<Spanned<Ask>>,
    /// The lint finding to show.
    pub lint: Option<lint::Id>,
    /// The conclusion, shown after the answers.
    pub then: Option<String>,
}

/// A file of a lab's folder.
pub(super) struct LabFile {
    /// As the lesson names it.
    pub name: Spanned<String>,
    pub source: Arc<SourceFile>,
}

/// What the learner reads before the questions.
pub(super) struct Show {
    /// Those that are pasted into the case file.
    pub objects: bool,
    /// The `WORKLOAD:PORT` whose filters are shown.
    pub filters: Option<Spanned<String>>,
    pub log: bool,
}

/// A file that the learner writes.
pub(super) struct Edit {
    /// The model solution. The learner's file has the same name.
    pub solution: LabFile,
    /// What it starts as: a skeleton, or the learner's file of an earlier step.
    pub from: LabFile,
    /// The workload whose filters it replaces. Without one, the case includes it.
    pub filters_of: Option<Spanned<String>>,
}

crate::model::keywords! {
    /// What is asked: a field of each request's answer, or each counter under the case's `stats`.
    Ask {
        Verdict = "verdict",
        Status = "status",
        Policy = "policy",
        Rule = "rule",
        DryRun = "dryRun",
        Audit = "audit",
        AuthorizerCalled = "authorizerCalled",
        Counters = "counters",
    }
}

impl Lesson {
    /// In the order in which they are best taken.
    pub fn built_in() -> Result<Vec<Self>, Diagnostics> {
        let read = |lab: &Dir| {
            let open = |name: &str| {
                let path = lab.path().join(name);
                let text = lab.get_file(&path).and_then(|file| file.contents_utf8());
                let missing = || Diagnostic::new(format!("the lab has no file {}", quoted(name)));
                Ok(SourceFile::new(path.to_string_lossy(), text.ok_or_else(missing)?))
            };
            Self::read(lab.path().to_string_lossy().into(), None, &open)
        };
        let mut lessons = BUILT_IN.dirs().map(read).collect::<Result<Vec<_>, _>>()?;
        lessons.sort_by_key(|lesson| lesson.order);
        Ok(lessons)
    }

    /// The built-in lab of this name, or else the lab in this folder.
    pub fn find(wanted: &Path) -> Result<Self, Diagnostics> {
        let (mut all, name) = (Self::built_in()?, wanted.to_string_lossy());
        if let Some(index) = all.iter().position(|lesson| lesson.name == name) {
            return Ok(all.swap_remove(index));
        }
        if wanted.exists() || name.contains('/') {
            return Self::in_folder(wanted);
        }
        let help = did_you_mean(&name, all.iter().map(|lesson| &lesson.name))
            .unwrap_or_else(|| "`meshverdict lab` lists them".into());
        Err(vec![Diagnostic::new(format!("unknown lab {}", quoted(&name))).help(help)])
    }

    /// `path` is the folder, or its lesson.
    fn in_folder(path: &Path) -> Result<Self, Diagnostics> {
        let folder = path.parent().filter(|_| path.ends_with(LESSON)).unwrap_or(path);
        if !folder.join(LESSON).is_file() {
            let error = Diagnostic::new(format!("there is no lab at `{}`", path.display()));
            return Err(vec![error.help(format!("name a folder that has a `{LESSON}`"))]);
        }
        let absolute = Path::new(".").join(folder).canonicalize().unwrap_or_default();
        let name = absolute.file_name().map_or("lab".into(), |name| name.to_string_lossy().into());
        Self::read(name, Some(folder.into()), &|name| load::read(&folder.join(name)))
    }

    pub(super) fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.steps.iter().filter_map(|step| step.edit.as_ref())
    }

    /// The edits of the steps up to and including `last`.
    pub(super) fn edits_until<'l>(&'l self, last: &'l Step) -> impl Iterator<Item = &'l Edit> {
        let before = self.steps.iter().take_while(move |step| !std::ptr::eq(*step, last));
        before.chain([last]).filter_map(|step| step.edit.as_ref())
    }

    fn read(name: String, folder: Option<PathBuf>, open: Open) -> Result<Self, Diagnostics> {
        let file = open(LESSON).map_err(|error| vec![error])?;
        let reader = Reader::new(&file);
        let mut lesson = None;
        yaml::parse(&file.text, &reader, &mut |node, piece| {
            let document = reader.item(node, "the lesson");
            if piece != Piece::Document || !document.is_present() {
                return false;
            }
            if lesson.is_some() {
                document.report("a lesson is one document, and this is a second");
                return false;
            }
            document.only(&["order", "title", "steps"]);
            let steps = document.get("steps").required();
            if steps.is_list() && steps.list().len() == 0 {
                steps.report("the lesson has no step");
            }
            lesson = Some(Self {
                name: name.clone(),
                title: text(document.get("title")),
                steps: steps.list().filter_map(|cursor| Step::read(cursor, open)).collect(),
                folder: folder.clone(),
                order: document.get("order").number(1..=99),
            });
            false
        });
        let empty = || Diagnostic::new(format!("{} is empty", file.name));
        reader.finish(lesson)?.ok_or_else(|| vec![empty().help("give it a `title` and `steps`")])
    }
}

/// Gives a lab's file by its name.
type Open<'a> = &'a dyn Fn(&str) -> Result<Arc<SourceFile>, Diagnostic>;

fn text(cursor: Cursor) -> String {
    cursor.required().text().unwrap_or_default().trim_end().into()
}

fn name(cursor: Cursor) -> Option<Spanned<String>> {
    Some(cursor.spanned(cursor.text()?.into()))
}

impl Step {
    fn read(step: Cursor, open: Open) -> Option<Self> {
        step.only(&["title", "case", "say", "show", "edit", "ask", "lint", "then"]);
        let (ask, edit) = (step.get("ask"), step.get("edit"));
        if step.is_map() && ask.one_or_many().next().is_none() && !edit.is_present() {
            step.get("case").report_with("this step grades nothing", "add `ask` or `edit`");
        }
        // The case comes last, so that every other key is checked even if it cannot be opened.
        Some(Self {
            title: text(step.get("title")),
            say: text(step.get("say")),
            show: Show::read(step.get("show")),
            edit: edit.present().and_then(|edit| Edit::read(edit, open)),
            ask: ask.one_or_many().filter_map(|ask| Some(ask.spanned(ask.keyword()?))).collect(),
            lint: step.get("lint").keyword(),
            then: step.get("then").present().map(text),
            case: LabFile::read(step.get("case"), open)?,
        })
    }
}

impl Show {
    fn read(show: Cursor) -> Self {
        show.only(&["objects", "filters", "log"]);
        let (filters, log) = (name(show.get("filters")), show.get("log").boolean() == Some(true));
        let objects = show.get("objects").boolean().unwrap_or(filters.is_none() && !log);
        Self { objects, filters, log }
    }
}

impl Edit {
    fn read(edit: Cursor, open: Open) -> Option<Self> {
        edit.only(&["file", "from", "filtersOf"]);
        let [solution, from] = ["file", "from"].map(|key| LabFile::read(edit.get(key), open));
        Some(Self { filters_of: name(edit.get("filtersOf")), solution: solution?, from: from? })
    }
}

impl LabFile {
    fn read(cursor: Cursor, open: Open) -> Option<Self> {
        let name = name(cursor.required())?;
        // The learner's copy gets the same name, and must stay inside the learner's folder.
        if name.is_empty() || name.starts_with('.') || name.contains(['/', '\\']) {
            let message = format!("{} is not the name of a file beside the lesson", quoted(&name));
            cursor.report_with(message, "write a name with no `/` and no leading dot");
            return None;
        }
        let located = |error: Diagnostic| {
            let span = error.span.clone().or(Some(name.span.clone()));
            cursor.reader.report(Diagnostic { span, ..error });
        };
        let source = open(&name).map_err(located).ok()?;
        Some(Self { name, source })
    }

    pub fn text(&self) -> &str {
        &self.source.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_file_belongs_to_a_step() {
        for lesson in Lesson::built_in().unwrap() {
            let edited = lesson.edits().flat_map(|edit| [&edit.solution, &edit.from]);
            let used: Vec<_> = lesson.steps.iter().map(|step| &step.case).chain(edited).collect();
            for file in BUILT_IN.get_dir(&lesson.name).unwrap().files() {
                let name = file.path().file_name().unwrap();
                assert!(name == LESSON || used.iter().any(|file| **file.name == *name), "{name:?}");
            }
        }
    }
}
