//! The ext_authz filter, which calls a CUSTOM provider.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::rbac_policy::provider_prefix;
use super::{ListenerProtocol, field, matcher, without_defaults};
use crate::input::objects::{ExtensionProvider, HttpProvider};
use crate::mesh::{Mesh, Workload, WorkloadKind};
use crate::model::ProxyConfig;
use crate::xds::cut::authorizer_clusters;

/// The shadow stat prefix of the RBAC filter in front. ext_authz is enabled only when a shadow rule
/// of that filter has matched. See `generateFilterMatcherForProvider` in
/// istio/pilot/pkg/security/authz/builder/extauthz.go.
pub(super) const SHADOW_PREFIX: &str = "istio_ext_authz_";

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// `provider` must be valid, and a gRPC one on TCP.
pub(super) fn ext_authz(provider: &ExtensionProvider, chain_protocol: ListenerProtocol) -> Value {
    let enabled_if = matcher::metadata(
        &chain_protocol.filter_name("rbac"),
        [format!("{SHADOW_PREFIX}shadow_effective_policy_id").as_str()],
        field("stringMatch", field("prefix", provider_prefix(&provider.name))),
    );
    let mut config = json!({
        "transportApiVersion": "V3",
        "failureModeAllow": provider.fail_open,
        "filterEnabledMetadata": enabled_if,
    });

    let (host, cluster) = (provider.host(), provider_cluster(provider));
    let timeout = duration(provider.timeout.unwrap_or(DEFAULT_TIMEOUT));
    if let Some(http) = &provider.http {
        let uri = json!({"uri": format!("http://{host}"), "cluster": cluster, "timeout": timeout});
        config["httpService"] = http_service(http, uri);
        config["allowedHeaders"] = header_patterns(&http.include_request_headers)
            .or_else(|| header_patterns(&http.include_headers))
            .into();
    } else {
        config["grpcService"] =
            json!({"envoyGrpc": {"clusterName": cluster, "authority": host}, "timeout": timeout});
    }

    if chain_protocol == ListenerProtocol::Http {
        config["statusOnError"] = provider.status_on_error.as_deref().and_then(status).into();
        if let Some(body) = &provider.body {
            config["withRequestBody"] = without_defaults(json!({
                "maxRequestBytes": body.max_request_bytes,
                "allowPartialMessage": body.allow_partial_message,
                "packAsBytes": body.pack_as_bytes,
            }));
        }
    }
    chain_protocol.filter("ext_authz", "ExtAuthz", without_defaults(config))
}

pub(in crate::xds) fn provider_cluster(provider: &ExtensionProvider) -> String {
    format!("outbound|{}||{}", provider.port, provider.host())
}

/// Adds the cluster of each authorizer that the proxy's filters name and that the proxy can see.
pub(super) fn add_clusters(mesh: &Mesh, workload: &Workload, config: &mut ProxyConfig) {
    let named: BTreeSet<_> = authorizer_clusters(config).map(String::from).collect();
    for provider in mesh.config.providers.values() {
        let name = provider_cluster(provider);
        if !named.contains(&name)
            || config.cluster(&name).is_some()
            || !mesh.reaches_provider(workload, provider)
        {
            continue;
        }
        match mesh.guarded_service(provider) {
            Some(service) => {
                let scope = mesh.scope_of(workload);
                let rule = scope.destination_rule(service);
                let at_gateway = workload.kind == WorkloadKind::Gateway;
                Cluster { mesh, service, rule, at_gateway, proxy: scope.kind }.add_to(config);
            }
            None => config.clusters.push(json!({"name": name, "type": "EDS"})),
        }
    }
}

fn http_service(http: &HttpProvider, server_uri: Value) -> Value {
    let added: Vec<_> = (http.additional_headers.iter())
        .map(|(key, value)| without_defaults(json!({"key": key, "value": value})))
        .collect();
    let request = without_defaults(field("headersToAdd", added));
    let response = without_defaults(json!({
        "allowedUpstreamHeaders": header_patterns(&http.to_upstream_on_allow),
        "allowedClientHeaders": header_patterns(&http.to_downstream_on_deny),
        "allowedClientHeadersOnSuccess": header_patterns(&http.to_downstream_on_allow),
    }));
    let if_set = |message: Value| (message != json!({})).then_some(message);
    without_defaults(json!({
        "serverUri": server_uri,
        "pathPrefix": http.path_prefix,
        "authorizationRequest": if_set(request),
        "authorizationResponse": if_set(response),
    }))
}

fn header_patterns(names: &[String]) -> Option<Value> {
    let patterns: Vec<_> = names.iter().map(|name| matcher::string_ignoring_case(name)).collect();
    (!patterns.is_empty()).then(|| field("patterns", patterns))
}

/// Proto-JSON writes 0, 3, 6 or 9 decimals.
pub(super) fn duration(duration: Duration) -> String {
    let nanos = format!("{:09}", duration.subsec_nanos());
    match &nanos[..nanos.trim_end_matches('0').len().next_multiple_of(3)] {
        "" => format!("{}s", duration.as_secs()),
        fraction => format!("{}.{fraction}s", duration.as_secs()),
    }
}

/// An `HttpStatus`, whose code proto-JSON spells by its name in `envoy.type.v3.StatusCode`.
fn status(code: &str) -> Option<Value> {
    let name = match code.parse::<i32>().ok()? {
        0 => return Some(json!({})),
        100 => "Continue",
        200 => "OK",
        201 => "Created",
        202 => "Accepted",
        203 => "NonAuthoritativeInformation",
        204 => "NoContent",
        205 => "ResetContent",
        206 => "PartialContent",
        207 => "MultiStatus",
        208 => "AlreadyReported",
        226 => "IMUsed",
        300 => "MultipleChoices",
        301 => "MovedPermanently",
        302 => "Found",
        303 => "SeeOther",
        304 => "NotModified",
        305 => "UseProxy",
        307 => "TemporaryRedirect",
        308 => "PermanentRedirect",
        400 => "BadRequest",
        401 => "Unauthorized",
        402 => "PaymentRequired",
        403 => "Forbidden",
        404 => "NotFound",
        405 => "MethodNotAllowed",
        406 => "NotAcceptable",
        407 => "ProxyAuthenticationRequired",
        408 => "RequestTimeout",
        409 => "Conflict",
        410 => "Gone",
        411 => "LengthRequired",
        412 => "PreconditionFailed",
        413 => "PayloadTooLarge",
        414 => "URITooLong",
        415 => "UnsupportedMediaType",
        416 => "RangeNotSatisfiable",
        417 => "ExpectationFailed",
        421 => "MisdirectedRequest",
        422 => "UnprocessableEntity",
        423 => "Locked",
        424 => "FailedDependency",
        426 => "UpgradeRequired",
        428 => "PreconditionRequired",
        429 => "TooManyRequests",
        431 => "RequestHeaderFieldsTooLarge",
        500 => "InternalServerError",
        501 => "NotImplemented",
        502 => "BadGateway",
        503 => "ServiceUnavailable",
        504 => "GatewayTimeout",
        505 => "HTTPVersionNotSupported",
        506 => "VariantAlsoNegotiates",
        507 => "InsufficientStorage",
        508 => "LoopDetected",
        510 => "NotExtended",
        511 => "NetworkAuthenticationRequired",
        _ => return None,
    };
    Some(field("code", name))
}
