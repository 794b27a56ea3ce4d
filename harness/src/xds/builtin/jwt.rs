//! A workload's `jwtRules` as the JWT filter.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::matcher::PAYLOAD;
use super::{Filter, ListenerProtocol, field, without_defaults};
use crate::input::objects::JwtRule;
use crate::mesh::{Workload, WorkloadKind};

/// The JWT filter of `workload`'s HTTP chains. No issuer's keys are read or fetched.
pub(super) fn jwt_authn(workload: &Workload) -> Option<Filter> {
    let mut providers = Map::new();
    let mut verified = Vec::new();
    for (index, rule) in workload.jwt_rules.iter().enumerate() {
        let name = format!("origins-{index}");
        verified.push(field("providerName", name.as_str()));
        providers.insert(name, provider(rule, workload.kind));
    }
    // A token is never required here, only by authorization policies. One that is present must
    // verify. See `convertToEnvoyJwtConfig` in istio/pilot/pkg/security/authn/policy_applier.go.
    let or_missing = |verified: &Value| any(vec![verified.clone(), json!({"allowMissing": {}})]);
    let requires = match verified.as_slice() {
        [] => return None,
        [only] => or_missing(only),
        several => {
            let each: Vec<_> = several.iter().map(or_missing).collect();
            verified.push(field("requiresAll", field("requirements", each)));
            any(verified)
        }
    };
    let config = json!({
        "providers": providers,
        "rules": [{"match": {"prefix": "/"}, "requires": requires}],
        "bypassCorsPreflight": true,
    });
    Some(Filter {
        action: None,
        json: ListenerProtocol::Http.filter("jwt_authn", "JwtAuthentication", config),
    })
}

fn any(requirements: Vec<Value>) -> Value {
    field("requiresAny", field("requirements", requirements))
}

fn provider(rule: &JwtRule, kind: WorkloadKind) -> Value {
    let from_headers: Vec<_> = (rule.from_headers.iter())
        .map(|header| without_defaults(json!({"name": header.name, "valuePrefix": header.prefix})))
        .collect();
    let claim_to_headers: Vec<_> = (rule.output_claim_to_headers.iter())
        .map(|copy| json!({"headerName": copy.header, "claimName": copy.claim}))
        .collect();
    let listed = rule.space_delimited_claims.iter().map(String::as_str);
    let space_delimited: BTreeSet<_> = listed.chain(["permission", "scope"]).collect();
    without_defaults(json!({
        "issuer": rule.issuer,
        "audiences": rule.audiences,
        "localJwks": {"inlineString": r#"{"keys": []}"#},
        "fromHeaders": from_headers,
        "fromParams": rule.from_params,
        "fromCookies": rule.from_cookies,
        "forward": rule.forward_original_token,
        "forwardPayloadHeader": rule.output_payload_to_header,
        "claimToHeaders": claim_to_headers,
        "payloadInMetadata": PAYLOAD,
        "normalizePayloadInMetadata": {"spaceDelimitedClaims": space_delimited},
        // Only a gateway can route on claims, so only there is the route chosen again. See
        // `BuildHTTP` in istio/pilot/pkg/networking/plugin/authn/authentication.go.
        "clearRouteCache": kind != WorkloadKind::Sidecar,
    }))
}
