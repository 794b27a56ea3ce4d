//! The embedded labs. Each is a folder of ordinary cases, and a `lesson.yaml` that orders them.

use include_dir::{Dir, include_dir};

use crate::input::yaml::{self, Cursor, Piece, Reader};
use crate::model::source::{Diagnostic, Diagnostics, SourceFile, did_you_mean, quoted};

static LABS: Dir = include_dir!("$CARGO_MANIFEST_DIR/cases/labs");

/// One lab.
pub(crate) struct Lesson {
    pub name: &'static str,
    pub title: String,
    pub(super) steps: Vec<Step>,
    order: u8,
}

/// Some text, perhaps a file to edit, and questions about one case.
pub(super) struct Step {
    pub title: String,
    pub case: Embedded,
    pub say: String,
    pub edit: Option<Edit>,
    pub ask: Vec<Ask>,
    /// The id of a lint finding to show.
    pub lint: Option<String>,
    /// The conclusion, shown after the answers.
    pub then: String,
}

/// A file of a lab's folder.
pub(super) struct Embedded {
    pub name: String,
    pub text: &'static str,
}

/// A file that the learner writes.
pub(super) struct Edit {
    /// The model solution. The learner's file has the same name.
    pub solution: Embedded,
    /// What it starts as: a skeleton, or the learner's file of an earlier step.
    pub from: Embedded,
    /// The workload whose filters it replaces. Without one, the case includes it.
    pub filters_of: Option<String>,
}

crate::model::keywords! {
    /// What is asked: a field of each request's answer, or each counter under the case's `stats`.
    Ask {
        Verdict = "verdict",
        Status = "status",
        DryRun = "dryRun",
        AuthorizerCalled = "authorizerCalled",
        Counters = "counters",
    }
}

impl Lesson {
    /// In the order in which they are best taken.
    pub fn all() -> Result<Vec<Self>, Diagnostics> {
        let names = LABS.dirs().filter_map(|folder| folder.path().to_str());
        let mut lessons = names.map(Self::read).collect::<Result<Vec<_>, _>>()?;
        lessons.sort_by_key(|lesson| lesson.order);
        Ok(lessons)
    }

    pub fn named(name: &str) -> Result<Self, Diagnostics> {
        let all = Self::all()?;
        let help = did_you_mean(name, all.iter().map(|lesson| lesson.name))
            .unwrap_or_else(|| "`meshverdict lab` lists them".into());
        let unknown = || vec![Diagnostic::new(format!("unknown lab {}", quoted(name))).help(help)];
        all.into_iter().find(|lesson| lesson.name == name).ok_or_else(unknown)
    }

    pub(super) fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.steps.iter().filter_map(|step| step.edit.as_ref())
    }

    fn read(name: &'static str) -> Result<Self, Diagnostics> {
        let path = format!("{name}/lesson.yaml");
        let file = SourceFile::new(&path, embedded(&path).unwrap_or_default());
        let reader = Reader::new(&file);
        let mut lesson = None;
        yaml::parse(&file.text, &reader, &mut |node, piece| {
            if piece == Piece::Document {
                let document = reader.item(node, "the lesson").only(&["order", "title", "steps"]);
                lesson = Some(Self {
                    name,
                    title: text(document.get("title")),
                    steps: document
                        .get("steps")
                        .list()
                        .filter_map(|cursor| step(name, cursor))
                        .collect(),
                    order: document.get("order").required().number(1..=99).unwrap_or_default(),
                });
            }
            false
        });
        reader.finish(lesson)?.ok_or_else(|| vec![Diagnostic::new(format!("{path} is missing"))])
    }
}

fn embedded(path: &str) -> Option<&'static str> {
    LABS.get_file(path)?.contents_utf8()
}

fn text(cursor: Cursor) -> String {
    cursor.required().text().unwrap_or_default().trim_end().into()
}

fn step(lab: &str, cursor: Cursor) -> Option<Step> {
    cursor.only(&["title", "case", "say", "edit", "ask", "lint", "then"]);
    let file = |cursor: Cursor| {
        let name = text(cursor);
        let found = embedded(&format!("{lab}/{name}"));
        if found.is_none() {
            cursor.report(format!("the lab has no file {}", quoted(&name)));
        }
        Some(Embedded { name, text: found? })
    };
    let edit = |edit: Cursor| {
        edit.only(&["file", "from", "filtersOf"]);
        let filters_of = edit.get("filtersOf").text().map(String::from);
        Some(Edit { solution: file(edit.get("file"))?, from: file(edit.get("from"))?, filters_of })
    };
    Some(Step {
        title: text(cursor.get("title")),
        case: file(cursor.get("case"))?,
        say: text(cursor.get("say")),
        edit: cursor.get("edit").present().and_then(edit),
        ask: cursor.get("ask").list().filter_map(Cursor::keyword).collect(),
        lint: cursor.get("lint").text().map(String::from),
        then: text(cursor.get("then")),
    })
}

impl Step {
    /// The objects that are pasted after the case document.
    pub fn manifests(&self) -> Option<&'static str> {
        self.case.text.split_once("\n---\n").map(|(_, objects)| objects)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_belongs_to_a_step_and_every_step_grades_something() {
        for lesson in Lesson::all().unwrap() {
            assert!(lesson.steps.iter().all(|step| step.edit.is_some() || !step.ask.is_empty()));
            let edited = lesson.edits().flat_map(|edit| [&edit.solution, &edit.from]);
            let used: Vec<_> = lesson.steps.iter().map(|step| &step.case).chain(edited).collect();
            for file in LABS.get_dir(lesson.name).unwrap().files() {
                let name = file.path().file_name().unwrap();
                assert!(
                    name == "lesson.yaml" || used.iter().any(|file| *file.name == *name),
                    "{name:?}"
                );
            }
        }
    }
}
