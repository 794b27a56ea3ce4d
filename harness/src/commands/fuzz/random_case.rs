//! One random case: a mesh, then requests for what it has, then policies for those requests.

use serde_json::json;

use super::callable::Callable;
use super::names::{V4, V6};
use super::policies::PolicyGenerator;
use super::random_mesh::RandomMesh;
use super::raw_case::RawCase;
use super::rng::Rng;
use super::routes::RouteGenerator;
use super::seed_request::SeedRequest;
use super::{authorizers, calls, requests};
use crate::input::load::{CaseFile, Loader, Options};
use crate::mesh::{Mesh, WorkloadKind};
use crate::model::source::Diagnostics;
use crate::plan::is_removed_by_sidecars;

/// The most probes in a matrix if each needs its own TLS handshake.
const MOST_SLOW_PROBES: usize = 40;

/// A case with about `probes` variations of its seed requests.
pub(super) fn generate(probes: usize, rng: &mut Rng) -> Result<RawCase, Diagnostics> {
    let random_mesh = RandomMesh::new(rng);
    let mut case = random_mesh.case(rng);
    let mesh = build(case.clone())?;
    let (callable, addresses) = (&Callable::new(&mesh), if random_mesh.ipv6 { V6 } else { V4 });
    let seeds = rng.several((2, 3), |rng| SeedRequest::new(callable, addresses, rng));
    let has_jwt = rng.chance(35);

    let has_client_config = !mesh.destination_rules.is_empty() || !mesh.sidecars.is_empty();
    let mut matrices = calls::matrices(callable, rng);
    for (index, seed) in seeds.iter().enumerate() {
        let token = has_jwt.then(|| format!("t{index}"));
        let mut caller = requests::Caller { rng, callable, addresses, seed, token };
        // Through a real sidecar of the caller, each probe costs a handshake.
        let is_slow = has_client_config || is_removed_by_sidecars(seed.header.0);
        let most = if is_slow { MOST_SLOW_PROBES } else { usize::MAX };
        matrices.extend(caller.matrices(probes.div_ceil(seeds.len()).min(most)));
    }
    if random_mesh.has_routes {
        let mut generator = RouteGenerator { rng, callable, seeds: &seeds, objects: &case.0[1..] };
        matrices.extend(generator.matrices(has_jwt));
        let routes = generator.objects();
        case.0.extend(routes);
    }
    case.0[0]["requests"] = matrices.into();
    case.0[0]["authorizers"] = authorizers::replies(has_jwt, rng);
    if has_jwt {
        case.0[0]["tokens"] = requests::tokens(&seeds, rng).into();
    }

    case.0.extend(rng.chance(70).then(|| calls::identity_audit(&mesh)));
    let root_namespace = &mesh.config.root_namespace;
    for workload in &mesh.workloads {
        let is_called =
            seeds.iter().flat_map(SeedRequest::hops).any(|(hop, _)| hop.id == workload.id);
        let has_proxy = matches!(
            workload.kind,
            WorkloadKind::Sidecar | WorkloadKind::Ambient | WorkloadKind::Gateway
        );
        let waypoint = mesh.waypoints_in_front_of(workload.id).next();
        for at_waypoint in [(false, has_proxy), (true, waypoint.is_some())]
            .into_iter()
            .filter_map(|(place, exists)| (is_called && exists).then_some(place))
        {
            let (has_jwt, seeds) = (has_jwt && rng.chance(85), &seeds);
            let mut generator = PolicyGenerator {
                rng,
                seeds,
                workload,
                waypoint,
                at_waypoint,
                root_namespace,
                has_jwt,
            };
            case.0.extend(generator.objects());
        }
    }
    Ok(case)
}

fn build(mut case: RawCase) -> Result<Mesh, Diagnostics> {
    // A case without requests does not load.
    case.0[0]["requests"] = json!([{"from": "anyone", "to": "everywhere"}]);
    let file = CaseFile::in_memory("mesh", "mesh.case.yaml", case.text());
    Mesh::build(&Loader::new(Options::default()).case(&file)?)
}
