//! What ztunnel makes of PeerAuthentication: a DENY policy for callers with no identity.
//!
//! See `convertedSelectorPeerAuthentications` and `convertPeerAuthentication` in
//! istio/pilot/pkg/serviceregistry/ambient/authorization.go.

use crate::input::objects::{MtlsMode, PeerAuthentication};
use crate::mesh::Mtls;
use crate::model::{PORT_LEVEL_STRICT, STATIC_STRICT};

/// `levels` has the oldest policy of the mesh, of the namespace and of the workload, and `as_sidecar`
/// is what a sidecar would make of them. istiod's conversion differs where noted.
pub(in crate::mesh) fn mtls(
    levels: [Option<&PeerAuthentication>; 3],
    as_sidecar: Mtls,
    root: &str,
) -> Mtls {
    use MtlsMode::{Permissive, Strict};
    let [mesh, namespace, _] = levels.map(|level| level.and_then(|policy| policy.mode));
    let whole = |mode: MtlsMode| Mtls {
        workload: if mode == Strict { Strict } else { Permissive },
        ports: Default::default(),
        ztunnel_policy: (mode == Strict).then(|| format!("{root}/{STATIC_STRICT}").into()),
    };
    let Some(own) = levels[2] else { return whole(as_sidecar.workload) };
    let is_strict = as_sidecar.workload == Strict;
    let mut ports = as_sidecar.ports;
    ports.retain(|_, mode| (*mode == Strict) != is_strict);
    let is_inherited = own.mode.is_none();
    let is_strict_by_mesh = mesh == Some(Strict) && namespace.is_none();
    match is_strict {
        _ if ports.is_empty() => whole(as_sidecar.workload),
        // DISABLE alone opens no port of a workload that only inherits STRICT.
        true if is_inherited && !ports.values().any(|mode| *mode == Permissive) => whole(Strict),
        // Behind a namespace policy with no mode, the exceptions are lost and STRICT with them.
        true if is_inherited && is_strict_by_mesh && levels[1].is_some() => whole(Permissive),
        // A STRICT port is taken to be covered by the mesh's mode, which the workload has replaced.
        false if is_strict_by_mesh => whole(Permissive),
        _ => Mtls {
            ports: ports
                .into_keys()
                .map(|port| (port, if is_strict { Permissive } else { Strict }))
                .collect(),
            ztunnel_policy: Some(
                format!("{}/{PORT_LEVEL_STRICT}{}", own.meta.namespace, own.meta.name).into(),
            ),
            ..whole(as_sidecar.workload)
        },
    }
}
