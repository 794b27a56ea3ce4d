//! A step's case, run on Envoy with the learner's files in it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::folder::Folder;
use super::lesson::{Edit, Lesson, Step};
use super::{LabError, feedback, rejection};
use crate::check::Testbed;
use crate::check::{self, CaseOutcome, PreparedCase};
use crate::commands::lint;
use crate::input::load::{self, CaseFile, Loader, Options};
use crate::model::source::{Diagnostics, Spanned, render};
use crate::model::{Fault, FaultKind};
use crate::report::style::{BAD, paint};
use crate::runtime::SkipSidecars;

/// What marks a gap in a skeleton.
const GAP: &str = "TODO";

/// Runs one step.
#[derive(Clone, Copy)]
pub(super) struct StepRun<'a> {
    pub lesson: &'a Lesson,
    pub step: &'a Step,
    pub folder: &'a Folder,
    pub testbed: &'a Testbed,
}

/// What Envoy did, or what is wrong with the learner's file, ready to print.
pub(super) type Attempt = Result<CaseOutcome, String>;

impl<'a> StepRun<'a> {
    /// Sends all of the step's requests.
    pub fn run(self) -> Result<CaseOutcome, LabError> {
        self.check(&Arc::new(self.case().prepare()?)).map_err(LabError::Rig)
    }

    /// Sends one request alone, so that the counters are its own.
    pub fn run_alone(self, id: &str) -> Result<CaseOutcome, LabError> {
        let narrowed = check::select(vec![self.case().prepare()?], Some(id))?;
        self.check(&narrowed[0]).map_err(LabError::Rig)
    }

    /// Runs the learner's file, whose starting text was `start`, and compares Envoy's results with
    /// the case's expectations.
    pub fn attempt(self, edit: &Edit, start: &str) -> Result<Attempt, LabError> {
        let text = self.folder.read(&edit.solution.name)?;
        let has_gap = |line: &str| line.split('#').next().is_some_and(|code| code.contains(GAP));
        if text == start {
            return Ok(Err(String::new()));
        }
        if let Some(index) = text.lines().position(has_gap) {
            return Ok(Err(format!("Line {} still has a {GAP}.", index + 1)));
        }
        Ok(match self.run() {
            Ok(outcome) => match feedback::unmet_expectations(&outcome) {
                Some(unmet) => Err(unmet),
                None => Ok(outcome),
            },
            Err(LabError::Input(mut errors)) => {
                // The case file is not the learner's, and has the answers in it.
                for error in &mut errors {
                    error.span.take_if(|at| at.file.name.ends_with(&*self.step.case.name));
                }
                Err(errors.iter().map(render).collect::<Vec<_>>().join("\n\n"))
            }
            Err(LabError::Rig(Fault { kind: FaultKind::Rejected, message })) => {
                let reasons = rejection::readable(&message, &text).join("\n  ");
                Err(format!("{}\n  {reasons}", paint(BAD, "Envoy rejects the file:")))
            }
            Err(error) => return Err(error),
        })
    }

    /// The findings of `lint` with this id for the step's manifests, with folders left out of file
    /// names.
    pub fn lint(self, id: lint::Id) -> Result<Option<String>, Diagnostics> {
        let findings = self.case().lint(id)?;
        Ok(findings
            .map(|text| text.trim_end().replace(&*self.folder.path("").to_string_lossy(), "")))
    }

    /// A built-in case is placed in the learner's folder, and so includes the files there.
    fn case(self) -> StepCase<'a> {
        let folder = self.lesson.folder.as_deref().unwrap_or(self.folder.root());
        let own = |Edit { solution, .. }: &Edit| {
            (folder.join(&*solution.name), self.folder.path(&solution.name))
        };
        let substitutes = self.lesson.edits_until(self.step).map(own).collect();
        StepCase { step: self.step, folder, substitutes }
    }

    /// Nothing is graded unless Envoy answered every request.
    fn check(self, case: &Arc<PreparedCase>) -> Result<CaseOutcome, Fault> {
        let outcome = check::check(case, Some(self.testbed), SkipSidecars::default(), &|_| ());
        let fault = outcome.error.as_ref().or(outcome.probes().find_map(|probe| probe.error));
        fault.cloned().map_or(Ok(outcome), Err)
    }
}

/// A step's case, and where its files are.
pub(super) struct StepCase<'a> {
    pub step: &'a Step,
    pub folder: &'a Path,
    /// Model solutions, each with the file that takes its place.
    pub substitutes: Vec<(PathBuf, PathBuf)>,
}

impl StepCase<'_> {
    pub fn prepare(&self) -> Result<PreparedCase, Diagnostics> {
        let mut case = check::prepare(&self.loader(), &self.file())?;
        if let Some(Edit { solution, filters_of: Some(workload), .. }) = &self.step.edit {
            // The prediction still follows the case's `chain`, while Envoy runs the learner's
            // filters.
            let (mesh, span) = (&mut case.mesh, case.plan.matrices[0].span.clone());
            let model = self.folder.join(&*solution.name);
            let own = self.substitutes.iter().find(|(original, _)| *original == model);
            let path = own.map_or(&model, |(_, own)| own);
            let filters = load::read_filters(path, &span, &mut mesh.notes)?;
            let name = Spanned { value: workload.as_str().into(), span: workload.span.clone() };
            let id = mesh.resolve(&name).map_err(|error| vec![error])?;
            mesh.workloads[id.0].filters = Some(Arc::new(filters));
        }
        Ok(case)
    }

    pub fn lint(&self, id: lint::Id) -> Result<Option<String>, Diagnostics> {
        Ok(lint::lint(&self.loader().case(&self.file())?, None)?.excerpt(id))
    }

    fn loader(&self) -> Loader {
        Loader::new(Options { substitutes: self.substitutes.clone(), ..Options::default() })
    }

    fn file(&self) -> CaseFile {
        let case = &self.step.case;
        CaseFile::in_memory(&*case.name, self.folder.join(&*case.name), case.text())
    }
}
