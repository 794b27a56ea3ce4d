//! A step's case, run on Envoy with the learner's files in it.

use std::sync::Arc;

use super::folder::Folder;
use super::lesson::{Edit, Step};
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
    pub step: &'a Step,
    pub folder: &'a Folder,
    pub testbed: &'a Testbed,
}

/// What Envoy did, or what is wrong with the learner's file, ready to print.
pub(super) type Attempt = Result<CaseOutcome, String>;

impl StepRun<'_> {
    /// Sends all of the step's requests.
    pub fn run(self) -> Result<CaseOutcome, LabError> {
        self.check(&Arc::new(self.prepare()?)).map_err(LabError::Rig)
    }

    /// Sends one request alone, so that the counters are its own.
    pub fn run_alone(self, id: &str) -> Result<CaseOutcome, LabError> {
        let narrowed = check::select(vec![self.prepare()?], Some(id))?;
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
                // The case file is embedded in the binary, so the learner cannot open it.
                for error in &mut errors {
                    error.span.take_if(|at| at.file.name.ends_with(&self.step.case.name));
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
    pub fn lint(self, id: &str) -> Result<Option<String>, Diagnostics> {
        let input = Loader::new(Options::default()).case(&self.case_file())?;
        let findings = lint::lint(&input, None)?.excerpt(id);
        Ok(findings
            .map(|text| text.trim_end().replace(&*self.folder.path("").to_string_lossy(), "")))
    }

    /// The embedded case, placed in the learner's folder so that it includes the files there.
    fn case_file(self) -> CaseFile {
        let case = &self.step.case;
        CaseFile::in_memory(&case.name, self.folder.path(&case.name), case.text)
    }

    fn prepare(self) -> Result<PreparedCase, Diagnostics> {
        let mut case = check::prepare(&Loader::new(Options::default()), &self.case_file())?;
        if let Some(Edit { solution, filters_of: Some(workload), .. }) = &self.step.edit {
            // The prediction still follows the case's `chain`, while Envoy runs the learner's
            // filters.
            let (mesh, span) = (&mut case.mesh, case.plan.matrices[0].span.clone());
            let path = self.folder.path(&solution.name);
            let filters = load::read_filters(&path, &span, &mut mesh.notes)?;
            let name = Spanned { value: workload.as_str().into(), span };
            let id = mesh.resolve(&name).map_err(|error| vec![error])?;
            mesh.workloads[id.0].filters = Some(Arc::new(filters));
        }
        Ok(case)
    }

    /// Nothing is graded unless Envoy answered every request.
    fn check(self, case: &Arc<PreparedCase>) -> Result<CaseOutcome, Fault> {
        let outcome = check::check(case, Some(self.testbed), SkipSidecars::default(), &|_| ());
        let fault = outcome.error.as_ref().or(outcome.probes().find_map(|probe| probe.error));
        fault.cloned().map_or(Ok(outcome), Err)
    }
}
