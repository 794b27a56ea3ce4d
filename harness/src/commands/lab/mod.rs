//! Exercises in which the learner predicts, and a real Envoy grades.

pub(super) mod command;
mod console;
mod exhibits;
mod feedback;
mod folder;
mod lesson;
mod play;
mod questions;
mod rejection;
mod step_run;
mod validate;

pub(crate) use console::Console;
pub(crate) use folder::Folder;
pub(crate) use lesson::Lesson;
pub(crate) use play::{LabProgress, play};

use crate::model::Fault;
use crate::model::source::{Diagnostic, Diagnostics};

/// Why a lab cannot go on, through no mistake in the learner's work.
#[derive(Debug)]
pub(crate) enum LabError {
    Input(Diagnostics),
    Rig(Fault),
}

impl From<Diagnostics> for LabError {
    fn from(errors: Diagnostics) -> Self {
        Self::Input(errors)
    }
}

impl From<Diagnostic> for LabError {
    fn from(error: Diagnostic) -> Self {
        Self::Input(vec![error])
    }
}
