//! The two meshes, and what about their difference no request can show.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::analysis::{
    EditedRoutes, Edits, Gap, Gaps, MeshPair, PolicyScope, has_proxies, imply, of_edits, scopes,
};
use crate::input::load::Input;
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, Diagnostics};
use crate::model::{Assumption, InputSide, Note, Omission, at_once};

/// How many workloads are implied for pods that two selectors share.
const MAX_OVERLAPS: usize = 64;

/// The old mesh and the new one.
pub(crate) struct Pair {
    pub(super) meshes: [MeshPair; 2],
    pub(super) is_routing_unchanged: bool,
    pub(super) edited_routes: EditedRoutes,
    pub(super) gaps: Gaps,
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
        let has_routes = inputs.iter().any(Input::has_routes);
        inputs.iter_mut().for_each(|input| input.is_beside_routes = has_routes);
        let mut meshes = build(&inputs)?;
        let (mut notes, are_implied) = (Vec::new(), !meshes.iter().any(has_proxies));
        if are_implied {
            let implied = imply(&implied_scopes(&inputs), &mut inputs);
            if implied.is_empty() && meshes.iter().all(|mesh| mesh.workloads.is_empty()) {
                let error = Diagnostic::new("neither side has a workload or a security policy");
                return Err(vec![error.help("name the manifests, rendered if they are a chart")]);
            }
            meshes = build(&inputs)?;
            if !implied.is_empty() {
                let names = implied.iter().map(|spec| &spec.key.value);
                notes.push(Note::about(Assumption::ImpliedWorkloads, names));
            }
        }

        let mut workloads = meshes.iter().flat_map(|mesh| &mesh.workloads).peekable();
        if let Some(why) = workloads.peek().and_then(|workload| workload.unsupported.clone())
            && workloads.all(|workload| workload.unsupported.is_some())
        {
            return Err(vec![Diagnostic::new(format!("no workload can be compared: {why}"))]);
        }
        let edits = Edits::new(&inputs);
        let (mut gaps, is_routing_unchanged) =
            (of_edits(&edits, &meshes), edits.is_routing_unchanged());
        if are_implied && !(is_routing_unchanged && edits.security_objects().is_empty()) {
            gaps.add(Gap::ImpliedWorkloads);
        }
        let ports = meshes.iter().flat_map(|mesh| &mesh.workloads).flat_map(|workload| {
            let closed = workload.ports.iter().filter(|port| port.unsupported.is_some());
            closed.map(|port| format!("{}:{}", workload.short_name, port.number))
        });
        let ports: BTreeSet<_> = ports.collect();
        notes.extend(either(meshes.each_ref().map(|mesh| &mesh.notes)));
        for note in &mut notes {
            note.is_moot = note.only_in.is_none() && meshes.iter().all(|mesh| mesh.is_moot(note));
        }
        notes.extend((!ports.is_empty()).then(|| Note::about(Omission::UnservedPorts, ports)));
        Ok(Self {
            meshes: meshes.map(MeshPair::new),
            is_routing_unchanged,
            edited_routes: EditedRoutes::of(&edits),
            gaps,
            notes,
        })
    }
}

fn build(inputs: &[Input; 2]) -> Result<[Mesh; 2], Diagnostics> {
    match at_once(|| Mesh::build(&inputs[0]), || Mesh::build(&inputs[1])) {
        (Ok(old), Ok(new)) => Ok([old, new]),
        (old, new) => Err(old.err().into_iter().chain(new.err()).flatten().collect()),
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

/// Every selector, and where a changed one meets another, the two together: a new ALLOW may do
/// nothing alone, and yet open a pod that another policy had closed.
fn implied_scopes(inputs: &[Input; 2]) -> BTreeSet<PolicyScope> {
    let changed = Edits::new(inputs).security_objects();
    let mut all: BTreeSet<_> = inputs.iter().flat_map(scopes).flat_map(|object| object.2).collect();
    let pairs =
        changed.values().flatten().flat_map(|one| all.iter().filter_map(|other| one.and(other)));
    let overlaps: Vec<_> = pairs.filter(|scope| !all.contains(scope)).take(MAX_OVERLAPS).collect();
    all.extend(overlaps);
    all
}
