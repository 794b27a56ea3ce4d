//! What is checked of a lab from a folder before Envoy starts, so that its author meets a mistake
//! and its learner does not.

use std::path::Path;
use std::sync::Arc;

use super::lesson::{Ask, Edit, Lesson, Step};
use super::step_run::StepCase;
use super::{exhibits, questions};
use crate::check::{self, CaseOutcome};
use crate::model::source::{Diagnostic, Diagnostics, Spanned, quoted};
use crate::runtime::SkipSidecars;

/// Every mistake in the steps' cases, and in what the lesson asks of them.
pub(super) fn validate(lesson: &Lesson) -> Result<(), Diagnostics> {
    let Some(folder) = &lesson.folder else { return Ok(()) };
    let of_step = |step| of_step(folder, step).unwrap_or_else(|errors| errors);
    let errors = Vec::from_iter(lesson.steps.iter().flat_map(of_step));
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// `Err` if the case cannot be loaded.
fn of_step(folder: &Path, step: &Step) -> Result<Diagnostics, Diagnostics> {
    let with_model = StepCase { step, folder, substitutes: Vec::new() };
    let outcome = predicted(&with_model)?;
    let unanswered = step.ask.iter().filter_map(|ask| without_model_answer(&outcome, ask));
    let filters = step.show.filters.as_ref();
    let unknown = filters.and_then(|to| exhibits::filters(&outcome.case.mesh, to).err());
    let at_case =
        |error: Diagnostic| Diagnostic { span: Some(step.case.name.span.clone()), ..error };
    let unlintable = step.lint.and_then(|id| with_model.lint(id).err()?.pop()).map(at_case);
    let idle = step.edit.as_ref().and_then(|edit| checks_nothing(with_model, edit, &outcome));
    Ok(unanswered.chain(unknown).chain(unlintable).chain(idle).collect())
}

fn predicted(case: &StepCase) -> Result<CaseOutcome, Diagnostics> {
    Ok(check::check(&Arc::new(case.prepare()?), None, SkipSidecars::default(), &|_| ()))
}

fn without_model_answer(outcome: &CaseOutcome, ask: &Spanned<Ask>) -> Option<Diagnostic> {
    if ask.value == Ask::Counters {
        let error = Diagnostic::at(&ask.span, "the case has no `stats` to ask for");
        return outcome.case.plan.counters.is_empty().then_some(error);
    }
    let lacking = outcome.probes().find(|probe| questions::model(*probe, ask.value).is_none())?;
    let message = format!("the case has no answer to this for {}", quoted(&lacking.planned.id));
    let help = match ask.value {
        Ask::Verdict => {
            "give the request an `expect` that names one verdict, unlike `blocked`".into()
        }
        key => format!("add `{key}` to the request's `expect`"),
    };
    Some(Diagnostic::at(&ask.span, message).help(help))
}

/// An edit that any file would pass.
fn checks_nothing(case: StepCase, edit: &Edit, with_model: &CaseOutcome) -> Option<Diagnostic> {
    let Edit { solution, from, filters_of } = edit;
    if with_model.compares_nothing() {
        let error = Diagnostic::at(&solution.name.span, "the case expects nothing of this file");
        return Some(error.help("give its requests an `expect`"));
    }
    // The prediction does not read filters.
    if filters_of.is_some() {
        return None;
    }
    let substitutes = vec![[solution, from].map(|file| case.folder.join(&*file.name)).into()];
    let with_start = predicted(&StepCase { substitutes, ..case }).ok()?;
    let help = format!(
        "list {} under the case's `include`, and expect something that only it brings about",
        quoted(&solution.name)
    );
    let error = Diagnostic::at(&from.name.span, "the case passes before this file is edited");
    with_start.passed().then(|| error.help(help))
}
