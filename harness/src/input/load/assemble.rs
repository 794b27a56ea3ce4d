//! The contents of several files, joined into one [`Input`].

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::stream::Stream;
use super::{Discovery, Input, filters};
use crate::input::case::{CaseDocument, WorkloadKind};
use crate::input::objects::{MeshSettings, ObjectMeta, ObjectName, Typed};
use crate::model::source::{Diagnostic, Diagnostics, quoted};
use crate::model::{Note, Omission};

/// One file of a load.
pub(super) struct LoadedFile {
    /// What its case's paths are relative to.
    pub folder: PathBuf,
    pub stream: Arc<Stream>,
}

pub(super) fn assemble(
    files: &[LoadedFile],
    namespace: &str,
    ignore: &[ObjectName],
    mesh: Option<&MeshSettings>,
) -> Result<Input, Diagnostics> {
    let mut input = Input { namespace: namespace.into(), ..Input::default() };
    let of_cases =
        files.iter().filter_map(|file| file.stream.case.as_ref()).flat_map(|case| &case.ignore);
    input.ignore = of_cases.chain(ignore).cloned().collect();
    let mut errors = duplicates(files);
    add_mesh_config(&mut input, files, mesh);
    let (mut left_out, mut undiscovered) = (Vec::new(), Vec::new());
    for LoadedFile { folder, stream } in files {
        for object in &stream.objects {
            if !input.ignore.is_empty() && input.ignores(&ObjectName::of(object)) {
                left_out.push(ObjectName::of(object));
                continue;
            }
            input.objects.push(object.clone());
            if input.discovery.hides(object) {
                undiscovered.push(ObjectName::of(object));
                continue;
            }
            match &object.typed {
                Typed::Unmodelled(_) | Typed::Other(_) | Typed::MeshConfigMap(_) => {}
                Typed::Policy(typed) => input.policies.push(typed.clone()),
                Typed::PeerAuthentication(typed) => input.peer_authentications.push(typed.clone()),
                Typed::RequestAuthentication(typed) => {
                    input.request_authentications.push(typed.clone())
                }
                Typed::DestinationRule(typed) => input.destination_rules.push(typed.clone()),
                Typed::ServiceEntry(typed) => input.service_entries.push(typed.clone()),
                Typed::Sidecar(typed) => input.sidecars.push(typed.clone()),
                Typed::Gateway(typed) => input.gateways.push(typed.clone()),
                Typed::KubernetesGateway(typed) => input.api_gateways.push(typed.clone()),
                Typed::Route(typed) => input.routes.push(typed.clone()),
                Typed::ReferenceGrant(typed) => input.reference_grants.push(typed.clone()),
                Typed::PodOwner(typed) => input.pod_owners.push(typed.clone()),
                Typed::Service(typed) => input.services.push(typed.clone()),
                Typed::NetworkPolicy(typed) => input.network_policies.push(typed.clone()),
                Typed::Namespace(typed) => input.namespaces.push(typed.clone()),
            }
        }
        input.namespace_used |= stream.namespace_used;
        input.skipped += stream.skipped;
        input.warnings.extend_from_slice(&stream.warnings);
        input.rejections.extend_from_slice(&stream.rejections);
        if let Some(document) = &stream.case {
            errors.extend(add_case(&mut input, document, folder, &stream.namespace));
        }
    }

    left_out.extend(input.ignore.iter().filter(|name| name.is_of_setting()).cloned());
    input.notes.extend((!left_out.is_empty()).then(|| Note::about(Omission::LeftOut, left_out)));
    if !undiscovered.is_empty() {
        input.notes.push(Note::about(Omission::Undiscovered, undiscovered));
    }
    if errors.is_empty() { Ok(input) } else { Err(errors) }
}

/// Joins the sources of the mesh config. `of_flag` is that of `--mesh`.
fn add_mesh_config(input: &mut Input, files: &[LoadedFile], of_flag: Option<&MeshSettings>) {
    let (mut config_maps, mut namespaces) = (Vec::new(), HashMap::new());
    for object in files.iter().flat_map(|file| &file.stream.objects) {
        let is_kept = || !input.ignores(&ObjectName::of(object));
        match &object.typed {
            Typed::MeshConfigMap(map) if is_kept() => config_maps.push(&**map),
            Typed::Namespace(namespace) if is_kept() => {
                namespaces.insert(namespace.meta.name.clone(), namespace.clone());
            }
            _ => {}
        }
    }
    let from_cluster = choose_config_map(config_maps, &mut input.notes);
    // A case comes before the cases that it includes, and outranks them.
    let from_cases = files.iter().rev().filter_map(|file| file.stream.case.as_ref()?.mesh.as_ref());
    let layers: Vec<_> = from_cluster.into_iter().chain(from_cases).chain(of_flag).collect();
    let (config, notes) = MeshSettings::resolve(&layers);
    let span = layers.iter().rev().find_map(|layer| layer.discovery_span.clone());
    input.discovery = Discovery { selectors: config.discovery_selectors.clone(), span, namespaces };
    input.config = config;
    input.config_given = !layers.is_empty();
    input.trust_domain_given = layers.iter().any(|layer| layer.trust_domain.is_some());
    input.notes.extend(notes);
    input.mesh_settings = layers.iter().map(|layer| layer.json.clone()).collect();
}

fn duplicates(files: &[LoadedFile]) -> Diagnostics {
    let mut seen = HashMap::new();
    let mut errors = Vec::new();
    for object in files.iter().flat_map(|file| &file.stream.objects) {
        let (meta, kind) = (object.meta(), &*object.kind);
        // What is left empty or ends in `-` is a `generateName`, which the API server completes.
        // Two policies of one name would still share their RBAC entries here.
        let is_generated = meta.name.is_empty() || meta.name.ends_with('-');
        if matches!(object.typed, Typed::Other(_))
            || (is_generated && object.group() != "security.istio.io")
        {
            continue;
        }
        // Each application of a repository may bring the Namespace that it shares with others.
        let first = seen.insert((object.group(), kind, &meta.id), object);
        if let Some(first) = first.filter(|first| kind != "Namespace" || *first != object) {
            let first = &first.meta().span;
            let name = if kind == "Namespace" { &*meta.name } else { &*meta.id };
            let message = format!("{} {} is defined twice", kind, quoted(name));
            errors.push(Diagnostic::at(&meta.span, message).help(format!("it is also at {first}")));
        }
    }
    errors
}

/// Each revision of Istio has its own ConfigMap. That of the default revision is taken.
fn choose_config_map<'a>(
    mut all: Vec<&'a (ObjectMeta, MeshSettings)>,
    ignored: &mut Vec<Note>,
) -> Option<&'a MeshSettings> {
    all.sort_by_key(|(meta, _)| (&meta.name, meta.namespace != "istio-system", &meta.namespace));
    let ((chosen, settings), others) = all.split_first()?;
    let note = |(other, _): &&(ObjectMeta, _)| {
        let (ignored, used) = (other.id.clone(), chosen.id.clone());
        Note::at(Omission::OtherMeshConfigMap { ignored, used }, other.span.clone())
    };
    ignored.extend(others.iter().map(note));
    Some(settings)
}

fn add_case(
    input: &mut Input,
    document: &CaseDocument,
    folder: &Path,
    namespace: &str,
) -> Diagnostics {
    let mut case = document.case.clone();
    let mut errors = Vec::new();
    input.namespace_given |= document.namespace.is_some();
    for workload in &mut case.workloads {
        let is_bare = !workload.key.contains('.') && workload.kind != Some(WorkloadKind::External);
        if namespace != input.namespace && is_bare {
            workload.namespace.get_or_insert_with(|| namespace.into());
        }
        let Some(path) = &mut workload.filters else { continue };
        let file = Path::new(".").join(folder).join(&path.value);
        // Cases in two folders may write one path for two files.
        if !input.cases.is_empty() {
            path.value = file.to_string_lossy().into();
        }
        if !input.filters.contains_key(&path.value) {
            match filters::read(&file, &path.span, &mut input.notes) {
                Ok(filters) => _ = input.filters.insert(path.value.clone(), filters.into()),
                Err(found) => errors.extend(found),
            }
        }
    }
    input.cases.push(case);
    errors
}
