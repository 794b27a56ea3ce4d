//! A random MeshConfig.

use serde_json::{Value, json};

use super::RandomMesh;
use super::pods::DISCOVERED;
use crate::commands::fuzz::names::DOMAINS;
use crate::commands::fuzz::rng::Rng;

impl RandomMesh {
    pub(super) fn settings(&self, rng: &mut Rng) -> Value {
        let modes = ["NONE", "BASE", "BASE", "MERGE_SLASHES", "DECODE_AND_MERGE_SLASHES"];
        let handed_on =
            rng.pick(&[&["authorization", "x-role"][..], &["x-*"], &["X-User", "*ion"]]);
        let over_http = self.provider(rng);
        let over_http =
            rng.with_some(over_http, [(75, "headersToUpstreamOnAllow", json!(handed_on))]);
        let mut mesh = json!({
            "trustDomain": self.domain,
            "rootNamespace": self.root_namespace,
            "pathNormalization": {"normalization": rng.pick(&modes)},
            "extensionProviders": [
                {"name": "by-http", "envoyExtAuthzHttp": over_http},
                {"name": "by-grpc", "envoyExtAuthzGrpc": self.provider(rng)},
            ],
        });
        if self.selects_namespaces {
            mesh["discoverySelectors"] = json!([{"matchLabels": {DISCOVERED: "true"}}]);
        }
        let aliases = rng.several((1, 2), |rng| rng.pick(DOMAINS));
        let topology = json!({"numTrustedProxies": rng.between(1, 2)});
        let options = [
            (35, "trustDomainAliases", json!(aliases)),
            (25, "caCertificates", json!([{"trustDomains": DOMAINS}])),
            (12, "outboundTrafficPolicy", json!({"mode": "REGISTRY_ONLY"})),
            (5, "enableAutoMtls", json!(false)),
            (5, "defaultServiceExportTo", json!([".", self.root_namespace])),
            (5, "defaultDestinationRuleExportTo", json!(["."])),
            (5, "defaultConfig", json!({"gatewayTopology": topology})),
        ];
        rng.with_some(mesh, options)
    }

    /// Some are one of the mesh's own Services, so that their checks meet its policies.
    fn provider(&self, rng: &mut Rng) -> Value {
        let own = rng.one(&self.services);
        let (service, port) = match !own.is_external && rng.chance(15) {
            true => (own.host(), rng.one(&own.ports).number),
            false => ("authz.test".into(), 9191),
        };
        let provider = json!({"service": service, "port": port, "failOpen": rng.chance(30)});
        let status = rng.pick(&["503", "401", "429", "499"]);
        rng.with_some(provider, [(30, "statusOnError", json!(status))])
    }
}
