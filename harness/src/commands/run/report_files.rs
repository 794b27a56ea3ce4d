//! The files that `run` saves. A report is there only if the latest run wrote it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::check::Status;
use crate::commands::compare::baseline;
use crate::commands::destination::{self, Content, refusal, squeezed};
use crate::commands::output;
use crate::input::load::is_stdin;
use crate::model::source::{Diagnostic, Diagnostics};
use crate::report::text::Rerun;
use crate::report::{Report, html, json, junit};
use crate::runtime::files::ORDINARY;

#[derive(clap::Args)]
pub(super) struct ReportFiles {
    /// Save the results as JSON
    #[arg(long, value_name = "FILE")]
    report_json: Option<PathBuf>,
    /// Save the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    report_junit: Option<PathBuf>,
    /// Save the results as one self-contained page
    #[arg(long, value_name = "FILE")]
    report_html: Option<PathBuf>,
    /// Save one Envoy's observations for `compare`, unless a probe ended in an error
    #[arg(long, value_name = "FILE", conflicts_with_all = ["predict_only", "filter"])]
    pub save_baseline: Option<PathBuf>,
}

/// Writes a report, given how to rerun the cases of each of its runs.
type Writer = fn(&Report, &[Rerun], &mut dyn Write) -> io::Result<()>;

/// In the order of the fields of [`ReportFiles`].
const REPORTS: [(&str, Writer); 3] = [
    ("--report-json", |report, _, out| json::write(report, &[], out)),
    ("--report-junit", junit::write),
    ("--report-html", html::write),
];

impl ReportFiles {
    /// Voids the reports of the run before, and gives the reasons why a file cannot be saved.
    /// Nothing that can fail or take long may come before this.
    pub fn open(&self) -> Diagnostics {
        let voided =
            self.reports().map(|(path, write)| void(path, write, "the run did not finish"));
        let mut errors: Diagnostics = voided.filter_map(Result::err).collect();
        let mut seen = HashSet::new();
        for path in self.reports().map(|(path, _)| path).chain(self.save_baseline.as_deref()) {
            match check(path) {
                Err(error) => errors.push(error),
                Ok(Content::Stream) => {}
                Ok(_) if seen.insert(destination::resolved(path)) => {}
                Ok(_) => errors.push(
                    refusal(path, "is named twice").help("give each report a file of its own"),
                ),
            }
        }
        errors
    }

    /// Saves every file that can be saved, and adds the others to the report's errors.
    pub fn save(&self, report: &mut Report, reruns: &[Rerun]) {
        let baseline = self.save_baseline.iter().map(|path| save_baseline(path, report));
        let mut unsaved: Diagnostics = baseline.filter_map(Result::err).collect();
        let write_to = |path, write: Writer, report: &Report| {
            save(path, |out| write(report, reruns, out)).err()
        };
        let writable = self.reports().filter(|(path, _)| !self.is_baseline(path));
        let writable: Vec<_> = writable.collect();
        unsaved.extend(writable.iter().filter_map(|(path, write)| write_to(*path, *write, report)));
        // What `open` refused is among the errors already.
        unsaved.retain(|error| report.errors.iter().all(|known| known.message != error.message));
        if unsaved.is_empty() {
            return;
        }
        output::errors(&unsaved);
        report.errors.extend(unsaved);
        // The run has now failed, and the files that were written must say so too.
        for (path, write) in writable {
            if let Ok(Content::File(_)) = check(path) {
                output::errors(write_to(path, write, report).as_slice());
            }
        }
    }

    fn reports(&self) -> impl Iterator<Item = (&Path, Writer)> {
        let paths = [&self.report_json, &self.report_junit, &self.report_html];
        paths
            .into_iter()
            .zip(REPORTS)
            .filter_map(|(path, (_, write))| Some((path.as_deref()?, write)))
    }

    /// The error that a file is named twice is not written over the baseline.
    fn is_baseline(&self, path: &Path) -> bool {
        let baseline = self.save_baseline.as_deref().filter(|baseline| baseline.is_file());
        baseline.map(destination::resolved) == Some(destination::resolved(path))
    }
}

/// Voids the reports that a command line names, when it could not be parsed. clap stops at the
/// first mistake, so the flags are looked for here.
pub(in crate::commands) fn void_reports_named_in(arguments: &[OsString]) {
    let flags = arguments.iter().take_while(|argument| *argument != "--");
    for (place, argument) in flags.enumerate() {
        for (flag, write) in REPORTS {
            let path = match argument.as_bytes().strip_prefix(flag.as_bytes()) {
                Some([]) => arguments.get(place + 1).map(Path::new),
                Some([b'=', path @ ..]) => Some(Path::new(std::ffi::OsStr::from_bytes(path))),
                _ => None,
            };
            let voided = path.map(|path| void(path, write, "the command line was not understood"));
            output::errors(voided.and_then(Result::err).as_slice());
        }
    }
}

/// Replaces an earlier report with a failed one that says `why`. Any other file is left alone.
fn void(path: &Path, write: Writer, why: &str) -> Result<(), Diagnostic> {
    if !matches!(Content::of(path), Ok(Content::File(start)) if is_report(&start)) {
        return Ok(());
    }
    let report = Report { errors: vec![Diagnostic::new(why)], ..Report::default() };
    // A file that is mounted alone, or whose folder is read-only, can still be emptied.
    destination::replace(path, ORDINARY, |out| write(&report, &[], out))
        .inspect_err(|_| drop(File::create(path)))
}

/// What is at `path`, if a report or a baseline may be written there.
fn check(path: &Path) -> Result<Content, Diagnostic> {
    if is_stdin(path) {
        return Err(Diagnostic::new("a report needs a file, not `-`")
            .help("`--format json` prints to standard output"));
    }
    let is_yaml = path.extension().is_some_and(|extension| {
        extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml")
    });
    let help = match Content::of(path)? {
        _ if is_yaml => "a report is not YAML; name another file",
        Content::File(start) if !is_report(&start) && !is_baseline(&start) => {
            "only an earlier report or baseline is replaced; name another file, or remove this one"
        }
        content => return Ok(content),
    };
    Err(refusal(path, "may be part of the input, and is left as it is").help(help))
}

fn save(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Diagnostic> {
    match check(path)? {
        Content::Stream => destination::append(path, write),
        _ => destination::replace(path, ORDINARY, write),
    }
}

/// A mismatch is still an observation, and is saved. A fault would leave a hole.
fn save_baseline(path: &Path, report: &Report) -> Result<(), Diagnostic> {
    match &report.runs[..] {
        [run] if report.status() <= Status::Differs => save(path, |out| baseline::write(run, out)),
        _ => {
            output::errors(&[refusal(path, "is not written: not every probe ran")]);
            Ok(())
        }
    }
}

/// Whether a file that starts like this is a report of `run`, even after a formatter has been
/// over it.
fn is_report(start: &str) -> bool {
    let start = squeezed(start);
    after_format(&start).is_some_and(|rest| rest.starts_with(r#""ok":"#))
        || start.starts_with("<?xml") && start.contains(r#"?><testsuitesname="meshverdict""#)
        || start.starts_with("<!doctypehtml>") && start.contains("<title>meshverdict:")
}

fn is_baseline(start: &str) -> bool {
    after_format(&squeezed(start)).is_some_and(|rest| rest.starts_with(r#""istio":"#))
}

/// What follows the first field of a saved result.
fn after_format(json: &str) -> Option<&str> {
    json.strip_prefix(r#"{"format":"#)?.trim_start_matches(char::is_numeric).strip_prefix(',')
}
