//! A saved result, read as far as its observations. Unknown fields and words are let through.

use std::collections::HashSet;
use std::fmt;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::check::compare::SavedObservation;
use crate::model::Credentials;
use crate::model::source::{Diagnostic, SourceFile, quoted};
use crate::plan::masked_id;
use crate::report::json::FORMAT;

const HOW_TO_SAVE: &str = "save one with `run --report-json FILE` or `run --save-baseline FILE`";

/// The runs of one file.
pub(crate) struct Saved<'a> {
    pub name: &'a str,
    pub(super) runs: Vec<Run<'a>>,
}

#[derive(Deserialize)]
struct Header {
    format: Option<u64>,
    runs: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    runs: Vec<Run<'a>>,
    errors: Option<Vec<SavedError>>,
}

#[derive(Deserialize)]
pub(super) struct Run<'a> {
    envoy: Option<Program>,
    istiod: Option<Program>,
    #[serde(borrow)]
    pub cases: Vec<Case<'a>>,
}

#[derive(Deserialize)]
struct Program {
    version: String,
}

#[derive(Deserialize)]
pub(super) struct Case<'a> {
    pub name: String,
    pub error: Option<SavedError>,
    #[serde(borrow)]
    pub probes: Vec<Probe<'a>>,
    #[serde(default)]
    pub stats: Vec<Stat>,
}

#[derive(Deserialize)]
pub(super) struct Probe<'a> {
    pub id: String,
    #[serde(borrow)]
    pub request: Option<&'a RawValue>,
    /// Kept as text: most are the same in both files, and are never looked into again.
    #[serde(borrow)]
    pub observed: Option<&'a RawValue>,
    pub error: Option<SavedError>,
}

#[derive(Deserialize)]
pub(super) struct Stat {
    pub workload: String,
    pub name: String,
    pub observed: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct SavedError {
    #[serde(default)]
    pub message: String,
}

impl Case<'_> {
    pub fn has_fault(&self) -> bool {
        self.error.is_some() || self.probes.iter().any(|probe| probe.error.is_some())
    }
}

impl Run<'_> {
    pub fn programs(&self) -> Programs<'_> {
        Programs {
            envoy: self.envoy.as_ref().map_or("none", |envoy| &envoy.version),
            istiod: self.istiod.as_ref().map(|istiod| &*istiod.version),
        }
    }
}

/// The versions that a run was made with.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Programs<'a> {
    pub envoy: &'a str,
    /// Absent for the built-in translation.
    pub istiod: Option<&'a str>,
}

impl fmt::Display for Programs<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.envoy)?;
        self.istiod.map_or(Ok(()), |version| write!(f, " with istiod {version}"))
    }
}

impl<'a> Saved<'a> {
    pub fn read(file: &'a SourceFile) -> Result<Self, Diagnostic> {
        let refuse = |why: String| Diagnostic::new(format!("`{}` {why}", file.name));
        let no_result = |why: &str| refuse(format!("is not a saved run: {why}")).help(HOW_TO_SAVE);
        if !file.text.trim_start().starts_with('{') {
            return Err(no_result("it is not a JSON object"));
        }
        let malformed = |error: serde_json::Error| no_result(&describe(&error));
        match serde_json::from_str(&file.text).map_err(malformed)? {
            Header { format: None | Some(0), .. } => return Err(no_result("it has no `format`")),
            Header { format: Some(format), .. } if format > FORMAT.into() => {
                let why = format!("has format {format}, and this release reads format {FORMAT}");
                return Err(refuse(why).help("upgrade meshverdict"));
            }
            Header { runs: None, .. } => return Err(no_result("it has no `runs`")),
            Header { .. } => {}
        }
        let Document { runs, errors } = serde_json::from_str(&file.text).map_err(malformed)?;
        if let Some(error) = errors.iter().flatten().next() {
            return Err(refuse(format!("is of a run whose input was unusable: {}", error.message)));
        }
        let is_empty =
            |run: &Run| run.cases.iter().all(|case| case.probes.is_empty() && case.error.is_none());
        if runs.is_empty() || runs.iter().any(is_empty) {
            return Err(refuse("has no probe".into()));
        }
        for run in &runs {
            check(run).map_err(|why| no_result(&why))?;
            let mut probes =
                run.cases.iter().filter(|case| case.error.is_none()).flat_map(|case| &case.probes);
            if probes.any(|probe| probe.observed.is_none() && probe.error.is_none()) {
                let error = refuse("has predictions, not observations".into());
                return Err(error.help("save a run without `--predict-only`"));
            }
        }
        Ok(Self { name: &file.name, runs })
    }
}

/// Serde's own words quote values, and the file may be any file.
fn describe(error: &serde_json::Error) -> String {
    let place = format!("line {}, column {}", error.line(), error.column());
    match error.classify() {
        serde_json::error::Category::Eof => "it is cut short".into(),
        serde_json::error::Category::Data => {
            format!("a field is missing or of the wrong type at {place}")
        }
        _ => format!("it is not JSON at {place}"),
    }
}

/// It may be a word of a later release.
fn has_verdict(observed: &RawValue) -> bool {
    SavedObservation::parse(observed).get("verdict").is_some_and(Value::is_string)
}

/// Of two things with one name, one would go uncompared.
fn check(run: &Run) -> Result<(), String> {
    let (mut names, mut verdicts) = (HashSet::new(), HashSet::new());
    let shown = |id: &str| quoted(masked_id(id, &Credentials::default()).as_deref().unwrap_or(id));
    for case in &run.cases {
        let name = quoted(&case.name);
        if !names.insert(&case.name) {
            return Err(format!("the case {name} is there twice"));
        }
        let (mut ids, mut counters) = (HashSet::new(), HashSet::new());
        for probe in &case.probes {
            if !ids.insert(&probe.id) {
                return Err(format!("{} is twice in {name}", shown(&probe.id)));
            }
            let fresh = probe.observed.filter(|text| verdicts.insert(text.get()));
            if fresh.is_some_and(|text| !has_verdict(text)) {
                return Err(format!("{} in {name} has no verdict", shown(&probe.id)));
            }
        }
        if let Some(stat) =
            case.stats.iter().find(|stat| !counters.insert((&stat.workload, &stat.name)))
        {
            return Err(format!("{} is twice in {name}", quoted(&stat.name)));
        }
    }
    Ok(())
}
