//! Loads cases and expands their probes, so that input errors are found before Envoy starts.

use std::path::PathBuf;
use std::sync::Arc;

use crate::check::PreparedCase;
use crate::input::load::{self, CaseFile, Loader};
use crate::mesh::Mesh;
use crate::model::Credentials;
use crate::model::source::{Diagnostic, Diagnostics};
use crate::model::{Assumption, Note, Probe};
use crate::plan::{self, Plan, Room};

pub(crate) fn prepare(loader: &Loader, file: &CaseFile) -> Result<PreparedCase, Diagnostics> {
    prepare_within(Room::default(), loader, file)
}

fn prepare_within(
    room: Room,
    loader: &Loader,
    file: &CaseFile,
) -> Result<PreparedCase, Diagnostics> {
    let input = loader.case(file)?;
    let mesh = Mesh::build(&input)?;
    let Some(case) = input.cases.first() else {
        return Err(vec![Diagnostic::new(format!("`{}` contains no case", file.path.display()))]);
    };
    let mut plan = plan::expand(&mesh, case, room)?;
    super::branches::split(&mesh, &mut plan).map_err(|error| vec![error])?;
    if plan.probes.is_empty() {
        return Err(vec![Diagnostic::at(&case.span, "the case has no probe to send")]);
    }
    let (name, path, description) =
        (file.name.clone(), file.path.clone(), case.description.clone());
    Ok(PreparedCase { name, description, path, mesh, plan })
}

/// The case that sends these probes, and expects nothing.
pub(crate) fn listed(mesh: Mesh, probes: Vec<Probe>) -> Arc<PreparedCase> {
    let plan = Plan::of_probes(&mesh, probes);
    Arc::new(PreparedCase {
        name: String::new(),
        description: None,
        path: PathBuf::new(),
        mesh,
        plan,
    })
}

/// Every case below `paths`, or every error in any of them.
pub(crate) fn prepare_all(
    loader: &Loader,
    paths: &[PathBuf],
) -> Result<Vec<PreparedCase>, Diagnostics> {
    let (mut cases, mut errors) = (Vec::<PreparedCase>::new(), Vec::new());
    for file in load::find_cases(paths)? {
        let room = cases.last().map(|last| last.plan.room).unwrap_or_default();
        match prepare_within(room, loader, &file) {
            Ok(case) => cases.push(case),
            Err(found) => errors.extend(found),
        }
    }
    if errors.is_empty() { Ok(cases) } else { Err(errors) }
}

/// Keeps the cases whose names contain `filter` and, in the other cases, the probes whose ids do.
pub(crate) fn select(
    mut cases: Vec<PreparedCase>,
    filter: Option<&str>,
) -> Result<Vec<Arc<PreparedCase>>, Diagnostics> {
    if let Some(filter) = filter {
        // A whole id means that probe, and not also the longer ids that start with it.
        let mut ids = cases.iter().flat_map(|case| &case.plan.probes).map(|planned| &planned.id);
        let whole = ids.any(|id| id == filter);
        for case in cases.iter_mut().filter(|case| !case.name.contains(filter)) {
            narrow(&mut case.plan, |id| if whole { id == filter } else { id.contains(filter) });
        }
        cases.retain(|case| !case.plan.probes.is_empty());
        if cases.is_empty() {
            let masked = plan::masked_id(filter, &Credentials::default());
            let filter = masked.as_deref().unwrap_or(filter);
            let error =
                Diagnostic::new(format!("--filter `{filter}` matches no case name or probe id"));
            return Err(vec![error.help("`--format json --predict-only` lists them all")]);
        }
    }
    Ok(cases.into_iter().map(Arc::new).collect())
}

fn narrow(plan: &mut Plan, keep: impl Fn(&str) -> bool) {
    let mut kept = 0;
    for matrix in &mut plan.matrices {
        let count =
            plan.probes[matrix.probes.clone()].iter().filter(|planned| keep(&planned.id)).count();
        matrix.probes = kept..kept + count;
        kept += count;
    }
    if kept < plan.probes.len() && !std::mem::take(&mut plan.counters).is_empty() {
        plan.notes.push(Note::new(Assumption::CountersNotChecked));
    }
    plan.probes.retain(|planned| keep(&planned.id));
}
