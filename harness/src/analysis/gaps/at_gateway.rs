//! What a gateway's routes do that no request of a search tells apart.

use super::Gap;
use crate::input::objects::{HeaderKey, PathRewrite};
use crate::mesh::{Mesh, Workload};

pub(in crate::analysis) fn of_routes(mesh: &Mesh, gateway: &Workload) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for (_, host) in mesh.virtual_hosts(gateway) {
        let mut reads_scheme = host.requires_tls;
        for (rule, matched) in host.sets.iter().flat_map(|set| mesh.routes.entries(set)) {
            reads_scheme |= matched
                .headers
                .keys()
                .any(|key| matches!(key, HeaderKey::Header(name) if name == ":scheme"));
            if let Some(PathRewrite::Matched(path)) =
                rule.rewrite.as_ref().and_then(|rewrite| rewrite.path.as_ref())
                && (path.ends_with("/.") || path.ends_with("/.."))
            {
                gaps.push(Gap::PathIsNormalized(path.as_str().into()));
            }
        }
        // Behind a trusted proxy, the caller says what the scheme is.
        gaps.extend(
            (reads_scheme && gateway.trusted_proxies > 0)
                .then(|| Gap::HeaderOfProxies("x-forwarded-proto".into())),
        );
    }
    gaps
}
