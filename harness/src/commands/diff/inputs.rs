//! The two meshes, and what about their difference no request can show.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use crate::analysis::gaps::{unmodelled, unreached};
use crate::analysis::unchanged;
use crate::analysis::{MeshPair, Scope, has_proxies, imply, scopes};
use crate::input::load::Input;
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, Diagnostics};
use crate::model::{Assumption, InputSide, Note, Omission};

/// How many workloads are implied for pods that two selectors share.
const MAX_OVERLAPS: usize = 64;

/// The old mesh and the new one.
pub(crate) struct Pair {
    pub(super) clusters: [MeshPair; 2],
    pub(super) doubts: Vec<String>,
    pub(super) notes: Vec<Note>,
}

/// The input with its dry-run policies enforced.
pub(crate) fn promoted(input: &Input) -> Result<Input, Diagnostic> {
    if !input.policies.iter().any(|policy| policy.dry_run) {
        return Err(Diagnostic::new("the input has no dry-run policy to promote")
            .help("a dry-run policy has the annotation `istio.io/dry-run: \"true\"`"));
    }
    let mut input = input.clone();
    for policy in input.policies.iter_mut().filter(|policy| policy.dry_run) {
        Arc::make_mut(policy).dry_run = false;
    }
    Ok(input)
}

impl Pair {
    pub fn new(mut inputs: [Input; 2]) -> Result<Self, Diagnostics> {
        let mut meshes = build(&inputs)?;
        let (mut doubts, mut notes) = (Vec::new(), Vec::new());
        let changed = changed_objects(&inputs);
        let routes_alike = unchanged::routes_alike(meshes.each_ref());

        if !meshes.iter().any(has_proxies) {
            let implied = imply(&implied_scopes(&inputs, &changed), &mut inputs);
            if implied.is_empty() && meshes.iter().all(|mesh| mesh.workloads.is_empty()) {
                let error = Diagnostic::new("neither side has a workload or a security policy");
                return Err(vec![error.help("name the manifests, rendered if they are a chart")]);
            }
            meshes = build(&inputs)?;
            if !implied.is_empty() {
                let names = implied.iter().map(|spec| &spec.key.value);
                notes.push(Note::about(Assumption::ImpliedWorkloads, names));
            }
            if !changed.is_empty() || !routes_alike {
                doubts
                    .push("the workloads are implied, and real ones may have other labels".into());
            }
        }

        let mut workloads = meshes.iter().flat_map(|mesh| &mesh.workloads).peekable();
        if let Some(why) = workloads.peek().and_then(|it| it.unsupported.clone())
            && workloads.all(|it| it.unsupported.is_some())
        {
            return Err(vec![Diagnostic::new(format!("no workload can be compared: {why}"))]);
        }
        doubts.extend(unreached::doubts(&inputs, &meshes, &changed, routes_alike));
        doubts.extend(unmodelled::doubts(&inputs, &meshes));
        let ports = meshes.iter().flat_map(|mesh| &mesh.workloads).flat_map(|workload| {
            let closed = workload.ports.iter().filter(|port| port.unsupported.is_some());
            closed.map(|port| format!("{}:{}", workload.short_name, port.number))
        });
        let ports: BTreeSet<_> = ports.collect();
        notes.extend(either(meshes.each_ref().map(|mesh| &mesh.notes)));
        notes.extend((!ports.is_empty()).then(|| Note::about(Omission::UnservedPorts, ports)));
        Ok(Self { clusters: meshes.map(MeshPair::new), doubts, notes })
    }
}

fn build(inputs: &[Input; 2]) -> Result<[Mesh; 2], Diagnostics> {
    match inputs.each_ref().map(Mesh::build) {
        [Ok(old), Ok(new)] => Ok([old, new]),
        [old, new] => Err(old.err().into_iter().chain(new.err()).flatten().collect()),
    }
}

/// The notes of both sides, those of one alone marked as such.
fn either([old, new]: [&Vec<Note>; 2]) -> Vec<Note> {
    let marked = |note: &Note, only_in| Note { only_in, ..note.clone() };
    let of_new =
        new.iter().map(|note| marked(note, (!old.contains(note)).then_some(InputSide::New)));
    let of_old = old.iter().filter(|note| !new.contains(note));
    of_new.chain(of_old.map(|note| marked(note, Some(InputSide::Old)))).collect()
}

/// The security objects that are added, removed or edited, each with its scopes on both sides.
fn changed_objects(inputs: &[Input; 2]) -> BTreeMap<String, Vec<Scope>> {
    let edited: HashSet<_> = unchanged::edited_objects(inputs.each_ref());
    let mut changed = BTreeMap::<_, Vec<_>>::new();
    for (kind, meta, scopes) in inputs.iter().flat_map(scopes) {
        if edited.contains(&(kind, &meta.id)) {
            changed.entry(format!("{kind} {}", meta.id)).or_default().extend(scopes);
        }
    }
    changed
}

/// Every selector, and where a changed one meets another, the two together: a new ALLOW may do
/// nothing alone, and yet open a pod that another policy had closed.
fn implied_scopes(inputs: &[Input; 2], changed: &BTreeMap<String, Vec<Scope>>) -> BTreeSet<Scope> {
    let mut all: BTreeSet<_> = inputs.iter().flat_map(scopes).flat_map(|it| it.2).collect();
    let pairs = changed.values().flatten().flat_map(|one| all.iter().filter_map(|it| one.and(it)));
    let overlaps: Vec<_> = pairs.filter(|it| !all.contains(it)).take(MAX_OVERLAPS).collect();
    all.extend(overlaps);
    all
}
