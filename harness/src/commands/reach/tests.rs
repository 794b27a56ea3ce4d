//! The classes, checked against trying every request of a small world.

use proptest::prelude::*;
use proptest::sample::subsequence;

use crate::analysis::{CallerKind, Callers, MeshPair, MeshVersion, ReachFinder, RequestClass};
use crate::commands::diff::tests::{
    FIELDS, PRINCIPALS, ROUTED_HOSTS, brute_force, config, every_request, load, world,
};
use crate::mesh::Mesh;
use crate::model::{Verdict, Versions};

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_classes_hold_what_is_allowed_and_nothing_that_is_denied(
        fields in prop_oneof![subsequence(FIELDS, 3), Just(vec![PRINCIPALS, ROUTED_HOSTS])],
        world in world(),
    ) {
        let input = load(&world, &fields, &every_request(&fields));
        let meshes = MeshPair::new(Mesh::build(&input).unwrap());
        let versions = [MeshVersion::new(&meshes, 0, &Versions::DEFAULT)];
        let server = meshes.mesh.workloads.iter().find(|workload| workload.name == "server").unwrap();
        let (classes, _) = ReachFinder::new(&versions, Callers::All, None).at(server);

        for (id, probe, answer) in brute_force(&input).iter().filter(|(_, probe, _)| probe.via.is_none() && !probe.direct) {
            let prediction = versions[0].predict(probe);
            let Some(seen) = prediction.hops.first().filter(|hop| hop.workload == server.id).map(|hop| &hop.attributes) else { continue };
            let is_of_the_caller = |class: &&RequestClass| match class.kind {
                CallerKind::Unmeshed => seen.peer.is_none(),
                CallerKind::AnyIdentity | CallerKind::Namespace | CallerKind::Pattern => seen.peer.is_some(),
                CallerKind::Account | CallerKind::Workload => seen.peer.is_some() && class.witness.from.identities()[0] == seen.peer.as_ref(),
            };
            let at_the_port = classes.iter().filter(|class| {
                let port = class.witness.port;
                (port.number, port.direct, port.via) == (probe.to.port, false, None)
            });
            let holding: Vec<_> = at_the_port.filter(is_of_the_caller).filter(|class| class.conditions.admit(seen)).map(|class| format!("{}: {}", class.from, class.conditions)).collect();
            match answer.verdict {
                Verdict::Allow => prop_assert!(!holding.is_empty(), "no class has {id}"),
                Verdict::Deny => prop_assert!(holding.is_empty(), "{id} is in {holding:?}"),
                _ => {}
            }
        }
    }
}
