//! `meshverdict lab`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use serde_json::json;

use super::validate::validate;
use crate::check::Status;
use crate::commands::flags::{FormatFlag, TestbedFlags};
use crate::commands::lab::{self, Console, Folder, LabError, LabProgress, Lesson};
use crate::commands::{Failure, Finish, output};
use crate::model::source::printable;
use crate::model::{EnvoyInfo, ISTIO_VERSION, IstiodInfo, Programs};
use crate::report::json::FORMAT;
use crate::report::style::{STRONG, columns, paint};
use crate::report::text;

/// Learn by predicting what a real Envoy will do: list the exercises, or take one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  meshverdict lab first-allow\n  \
    meshverdict lab filter-chain --solution\n  meshverdict lab ./labs/onboarding")]
pub(in crate::commands) struct Args {
    /// A built-in lab, or a folder with a lesson.yaml. Answers may be piped in, one a line
    #[arg(value_name = "NAME|PATH")]
    name: Option<PathBuf>,
    /// Show the lab with its model answers, and leave your own files alone
    #[arg(long, requires = "name", conflicts_with = "restart")]
    solution: bool,
    /// Start at the first step again; the files that you edited are kept
    #[arg(long, requires = "name")]
    restart: bool,
    /// Where each lab gets a folder for the files that you edit [default: meshverdict-labs]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    #[command(flatten)]
    testbed: TestbedFlags,
    #[command(flatten)]
    format: FormatFlag,
}

impl From<LabError> for Failure {
    fn from(error: LabError) -> Self {
        match error {
            LabError::Input(errors) => Self::Input(errors),
            LabError::Rig(fault) => Self::Rig(fault),
        }
    }
}

impl Args {
    pub fn execute(self) -> Finish {
        match &self.name {
            Some(name) => self.take(&Lesson::find(name)?),
            None => self.list(&Lesson::built_in()?),
        }
    }

    fn list(&self, lessons: &[Lesson]) -> Finish {
        if self.format.is_json() {
            let labs =
                lessons.iter().map(|lesson| json!({"name": lesson.name, "title": lesson.title}));
            output::json(&json!({"format": FORMAT, "labs": Vec::from_iter(labs)}));
        } else {
            let table =
                columns(lessons.iter().map(|lesson| [&lesson.name, &lesson.title])).join("\n");
            let advice = "Take one with `meshverdict lab NAME`. A good first one is `first-allow`.";
            output::text(&format!("{table}\n\n{advice}\n"));
        }
        Ok(Status::Passed)
    }

    fn take(&self, lesson: &Lesson) -> Finish {
        validate(lesson)?;
        let folder = match self.solution {
            true => Folder::of_solution(lesson)?,
            false => Folder::of_learner(lesson, self.dir.as_deref())?,
        };
        let testbed = self.testbed.start()?;
        if self.restart {
            folder.forget_progress()?;
        }
        let print = |text: &str| {
            if self.format.is_json() {
                output::log(text)
            } else {
                output::text(text)
            }
            // A prompt has no line break at its end, so it must be flushed.
            output::stream(|_| Ok(()));
        };
        print(&text::versions(&testbed.programs()));
        let heading = format!("{}: {}", lesson.name, lesson.title);
        print(&format!("{}\n", paint(STRONG, printable(&heading))));
        let (interactive, input) = (io::stdin().is_terminal(), &mut io::stdin().lock());
        let console = Console { print: &print, input, interactive };
        let progress = lab::play(lesson, &folder, &testbed, console)?;
        if self.format.is_json() {
            #[derive(serde::Serialize)]
            struct Document<'a> {
                format: u32,
                lab: &'a str,
                istio: String,
                envoy: Option<EnvoyInfo>,
                istiod: Option<IstiodInfo>,
                #[serde(flatten)]
                progress: &'a LabProgress,
            }
            let Programs { envoy, istiod, .. } = testbed.programs();
            let (lab, istio, progress) = (&*lesson.name, ISTIO_VERSION.to_string(), &progress);
            output::json(&Document { format: FORMAT, lab, istio, envoy, istiod, progress });
        }
        Ok(Status::unless(!progress.ok))
    }
}
