//! The command line: one file or folder for each command.

mod binaries;
mod cargo_test;
mod compare;
mod destination;
mod diff;
mod explain;
mod flags;
mod fuzz;
mod generate;
mod inventory;
mod lab;
mod lint;
mod output;
mod reach;
mod replay;
mod run;
mod serve;
mod translate;

use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser, Subcommand};

pub use cargo_test::test_cases;

use crate::check::Status;
use crate::model::Fault;
use crate::model::source::{Diagnostic, Diagnostics};
use crate::runtime::launch::interrupt;
use crate::runtime::launch::progress::with_spinner;

const EXIT_CODES: &str = "\
Exit codes:
  0  something was checked, and all of it passed
  1  a mismatch, a finding or a difference
  2  the input is unusable, or a probe is unsupported
  3  Envoy or istiod could not be run, or a probe ended in an error
  4  nothing wrong was found, but the answer of diff, reach or replay is not complete

New here? `meshverdict inventory PATH` shows what is read from your manifests.";

/// Runs Istio authorization policies on a real Envoy and checks every verdict and counter.
#[derive(Parser)]
#[command(name = "meshverdict", version, after_help = EXIT_CODES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Translate(translate::Args),
    Explain(explain::command::Args),
    Serve(serve::command::Args),
    Lint(lint::command::Args),
    Reach(reach::command::Args),
    Replay(replay::command::Args),
    Inventory(inventory::Args),
    Compare(compare::command::Args),
    Diff(diff::command::Args),
    Generate(generate::command::Args),
    Lab(lab::command::Args),
    Fuzz(fuzz::command::Args),
    /// Manage the cached Envoy binaries
    #[command(after_help = "Example:\n  meshverdict envoy install 1.40.2")]
    Envoy(binaries::Args),
    /// Build and manage the cached istiod binaries
    #[command(after_help = "Example:\n  meshverdict istiod install 1.30.4")]
    Istiod(binaries::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  meshverdict completions bash > meshverdict.bash")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Why a command has no result.
enum Failure {
    Input(Diagnostics),
    Rig(Fault),
}

impl Failure {
    fn errors(&self) -> Diagnostics {
        match self {
            Self::Input(errors) => errors.clone(),
            Self::Rig(fault) => vec![Diagnostic::new(&fault.message)],
        }
    }
}

impl From<Diagnostics> for Failure {
    fn from(errors: Diagnostics) -> Self {
        Self::Input(errors)
    }
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Self::Input(vec![error])
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Rig(fault)
    }
}

/// What every command's `execute` gives.
type Finish = Result<Status, Failure>;

/// The `meshverdict` program itself, on this process's arguments.
#[doc(hidden)]
pub fn command_line() -> ExitCode {
    let command = arguments().command;
    interrupt::handle_signals();
    let waits_for_the_user = matches!(command, Command::Serve(_) | Command::Lab(_));
    let execute = || match command {
        Command::Run(args) => args.execute(),
        Command::Translate(args) => args.execute(),
        Command::Explain(args) => args.execute(),
        Command::Serve(args) => args.execute(),
        Command::Lint(args) => args.execute(),
        Command::Reach(args) => args.execute(),
        Command::Replay(args) => args.execute(),
        Command::Inventory(args) => args.execute(),
        Command::Compare(args) => args.execute(),
        Command::Diff(args) => args.execute(),
        Command::Generate(args) => args.execute(),
        Command::Lab(args) => args.execute(),
        Command::Fuzz(args) => args.execute(),
        Command::Envoy(args) => args.execute_for_envoy(),
        Command::Istiod(args) => args.execute_for_istiod(),
        Command::Completions { shell } => completions(shell),
    };
    let finish = if waits_for_the_user { execute() } else { with_spinner(execute) };
    let status = finish.unwrap_or_else(|failure| {
        output::errors(&failure.errors());
        match failure {
            Failure::Input(_) => Status::Unusable,
            Failure::Rig(fault) => Status::of_fault(&fault),
        }
    });
    let unwritten = output::write_failed().then_some(Status::RigFailed);
    status.max(unwritten.unwrap_or_default()).exit_code().into()
}

/// Ends the process if the command line is wrong, or only asks for help.
fn arguments() -> Arguments {
    let words: Vec<_> = std::env::args_os().collect();
    Arguments::try_parse_from(&words).unwrap_or_else(|mut error| {
        let commands = Arguments::command();
        let command = words.get(1).and_then(|name| commands.find_subcommand(name));
        if error.use_stderr() && command.is_none_or(|command| command.get_name() == "run") {
            run::void_reports_named_in(&words);
        }
        // clap quotes a value that it refuses, and these may hold a credential.
        let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
        if flag.contains("-header ")
            || flag.starts_with("--path ")
            || flag.starts_with("--log-line ")
        {
            error.insert(ContextKind::InvalidValue, ContextValue::String("<masked>".into()));
        }
        error.exit()
    })
}

fn completions(shell: clap_complete::Shell) -> Finish {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "meshverdict", &mut script);
    output::stream(|out| out.write_all(&script));
    Ok(Status::Passed)
}
