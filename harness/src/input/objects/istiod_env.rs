//! Which variables of istiod's environment leave every verdict as it is.
//!
//! The names and defaults are those of istio/pilot/pkg/features and istio/pilot/pkg/bootstrap.

/// Whatever their values, these decide only how istiod itself runs, whom it serves, how it issues
/// certificates, and what is measured or balanced. A `*` stands for any ending.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    // The pod, and the Go runtime.
    "REVISION", "POD_NAME", "POD_NAMESPACE", "POD_IP", "NODE_NAME", "SERVICE_ACCOUNT", "KUBECONFIG", "CLUSTER_ID",
    "PLATFORM", "GOMAXPROCS", "GOMEMLIMIT", "GOGC", "GOTRACEBACK", "TZ", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
    "http_proxy", "https_proxy", "no_proxy",
    // Certificates, and who may connect to istiod.
    "PILOT_CERT_PROVIDER", "CA_TRUSTED_NODE_ACCOUNTS", "ENABLE_CA_SERVER", "EXTERNAL_CA", "K8S_SIGNER",
    "CERT_SIGNER_DOMAIN", "CITADEL_*", "DEFAULT_WORKLOAD_CERT_TTL", "MAX_WORKLOAD_CERT_TTL", "ROOT_CA_DIR",
    "USE_CACERTS_FOR_SELF_SIGNED_CA", "PILOT_CA_CERT_CONFIGMAP", "PILOT_CRL_CONFIGMAP", "ISTIOD_CUSTOM_HOST",
    "ENABLE_CLUSTER_TRUST_BUNDLE_API", "EXTERNAL_ISTIOD", "TOKEN_ISSUER", "AUDIENCE", "XDS_AUTH",
    "PILOT_ENABLE_XDS_IDENTITY_CHECK",
    // Where and how often a JWKS is fetched.
    "PILOT_JWT_PUB_KEY_REFRESH_INTERVAL", "PILOT_JWT_ENABLE_REMOTE_JWKS", "JWKS_RESOLVER_INSECURE_SKIP_VERIFY",
    // Telemetry, status and debugging.
    "PILOT_TRACE_SAMPLING", "PILOT_ENABLE_ANALYSIS", "PILOT_ANALYSIS_INTERVAL", "PILOT_STATUS_*", "AMBIENT_ENABLE_STATUS",
    "PILOT_ENABLE_GATEWAY_API_STATUS", "PILOT_ENABLE_TELEMETRY_LABEL", "PILOT_ENDPOINT_TELEMETRY_LABEL",
    "PILOT_MX_ADDITIONAL_LABELS", "PILOT_SPAWN_UPSTREAM_SPAN_FOR_GATEWAY", "PILOT_ENVOY_FILTER_STATS",
    "ISTIO_ENABLE_CONTROLLER_QUEUE_METRICS", "DISABLE_TRACK_REMAINING_CB_METRICS", "METRICS_LOCALHOST_ACCESS_ONLY",
    "ENABLE_DEBUG_ON_HTTP", "ENABLE_DEBUG_ENDPOINT_AUTH", "DEBUG_ENDPOINT_AUTH_ALLOWED_NAMESPACES",
    "MUTEX_PROFILE_FRACTION",
    // How fast, and in what pieces, config is pushed.
    "PILOT_PUSH_THROTTLE", "PILOT_MAX_REQUESTS_PER_SECOND", "PILOT_DEBOUNCE_*", "PILOT_ENABLE_EDS_DEBOUNCE",
    "PILOT_XDS_CACHE_*", "PILOT_ENABLE_XDS_CACHE", "PILOT_ENABLE_CDS_CACHE", "PILOT_ENABLE_RDS_CACHE", "ISTIO_DELTA_XDS",
    "ISTIO_GPRC_*", "ENABLE_VTPROTOBUF", "ENABLE_LAZY_SIDECAR_EVALUATION", "PILOT_CONVERT_SIDECAR_SCOPE_CONCURRENCY",
    "ISTIO_KUBE_CLIENT_CONTENT_TYPE", "ENABLE_LEADER_ELECTION", "PILOT_REMOTE_CLUSTER_TIMEOUT",
    // Load balancing and mirroring.
    "PILOT_ENABLE_PERSISTENT_SESSION_FILTER", "PILOT_PERSISTENT_SESSION_*", "PILOT_DRAINING_LABEL", "PILOT_DNS_*",
    "PILOT_SEND_UNHEALTHY_ENDPOINTS", "ENABLE_LOCALITY_WEIGHTED_LB_CONFIG", "MAX_CONNECTIONS_PER_SOCKET_EVENT_LOOP",
    "DISABLE_SHADOW_HOST_SUFFIX",
    // How pods get their proxies. Which pods are ambient is for their labels to say.
    "ENABLE_NATIVE_SIDECARS", "INJECTION_WEBHOOK_CONFIG_NAME", "VALIDATION_WEBHOOK_CONFIG_NAME", "PILOT_ENABLE_AMBIENT",
    "PILOT_ENABLE_NODE_UNTAINT_CONTROLLERS", "PILOT_NODE_UNTAINT_CONTROLLERS_TAINT_NAME",
];

/// Flags that can change a verdict, and are off unless they are set.
#[rustfmt::skip]
const OFF_BY_DEFAULT: &[&str] = &[
    "PILOT_SKIP_VALIDATE_TRUST_DOMAIN", "PILOT_ENABLE_MULTIPLE_CUSTOM_AUTHZ_PROVIDERS", "PILOT_HTTP10",
    "PILOT_SCOPE_GATEWAY_TO_NAMESPACE", "PILOT_FILTER_GATEWAY_CLUSTER_CONFIG", "PILOT_SIDECAR_USE_REMOTE_ADDRESS",
    "PILOT_ENABLE_EDS_FOR_HEADLESS_SERVICES", "PILOT_ENABLE_MYSQL_FILTER", "PILOT_ENABLE_REDIS_FILTER",
    "PILOT_ENABLE_QUIC_LISTENERS", "PILOT_ALLOW_SIDECAR_SERVICE_INBOUND_LISTENER_MERGE", "PILOT_DISABLE_MX_ALPN",
    "PILOT_PREFER_SENDING_HBONE", "PILOT_AUTO_ALLOW_WAYPOINT_POLICY", "ENABLE_TLS_ON_SIDECAR_INGRESS",
    "ENABLE_HCM_INTERNAL_NETWORKS", "ENABLE_LAYERED_WAYPOINT_AUTHORIZATION_POLICIES", "ISTIO_DUAL_STACK",
    "ISTIO_MULTIROOT_MESH",
];

/// Flags that can change a verdict, and are on unless they are set.
#[rustfmt::skip]
const ON_BY_DEFAULT: &[&str] = &[
    "INJECT_ENABLED", "PILOT_ENABLE_ALPN_FILTER", "PILOT_ENABLE_METADATA_EXCHANGE", "PILOT_ENABLE_MONGO_FILTER",
    "PILOT_ENABLE_GATEWAY_API", "PILOT_ENABLE_GATEWAY_API_DEPLOYMENT_CONTROLLER", "PILOT_ENABLE_IP_AUTOALLOCATE",
    "PILOT_ENABLE_GATEWAY_API_COPY_LABELS_ANNOTATIONS", "PILOT_ENABLE_SERVICEENTRY_SELECT_PODS",
    "PILOT_ENABLE_K8S_SELECT_WORKLOAD_ENTRIES", "PILOT_ENABLE_WORKLOAD_ENTRY_AUTOREGISTRATION",
    "PILOT_ENABLE_WORKLOAD_ENTRY_HEALTHCHECKS", "PILOT_SIDECAR_PICK_BEST_SERVICE_NAMESPACE",
    "PILOT_UNIFIED_SIDECAR_SCOPE", "ENABLE_SELECTOR_BASED_K8S_GATEWAY_POLICY", "ENABLE_ENHANCED_DESTINATIONRULE_MERGE",
];

/// Settings that can change a verdict, and are empty unless they are set.
const EMPTY_BY_DEFAULT: &[&str] = &[
    "COMPLIANCE_POLICY",
    "SHARED_MESH_CONFIG",
    "ISTIO_WATCH_NAMESPACE",
    "PILOT_IGNORE_RESOURCES",
    "BLOCKED_CIDRS_IN_JWKS_URIS",
];

/// Whether istiod gives the verdicts of a stock install with this variable set. A name that is not
/// known may be a flag of another release, and so is not harmless. `value` is `None` where the
/// input does not hold it, as with `valueFrom`.
pub(crate) fn is_harmless(name: &str, value: Option<&str>) -> bool {
    let is_named = |entry: &&str| match entry.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == *entry,
    };
    let with_this_default = match value {
        Some("1" | "t" | "T" | "true" | "True" | "TRUE") => ON_BY_DEFAULT,
        Some("0" | "f" | "F" | "false" | "False" | "FALSE") => OFF_BY_DEFAULT,
        Some("") => EMPTY_BY_DEFAULT,
        _ => &[],
    };
    HARMLESS.iter().chain(with_this_default).any(is_named)
}

/// Flags about injection, deployed gateways, addresses and other clusters. What they change is not
/// in the config that istiod gives a proxy without a cluster, or makes istiod dial.
#[rustfmt::skip]
const NEEDS_A_CLUSTER: &[&str] = &[
    "PILOT_ENABLE_GATEWAY_API_DEPLOYMENT_CONTROLLER", "PILOT_ENABLE_GATEWAY_API_COPY_LABELS_ANNOTATIONS",
    "PILOT_ENABLE_IP_AUTOALLOCATE", "PILOT_JWT_ENABLE_REMOTE_JWKS", "PILOT_PREFER_SENDING_HBONE",
    "ISTIO_DUAL_STACK", "ISTIO_MULTIROOT_MESH", "ISTIO_WATCH_NAMESPACE",
];

/// Whether a variable may be handed to a real istiod, which then shows what it does.
pub(crate) fn is_feature_flag(name: &str) -> bool {
    ["PILOT_", "ENABLE_", "DISABLE_", "ISTIO_", "AMBIENT_"]
        .iter()
        .any(|start| name.starts_with(start))
        && name
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
        && !NEEDS_A_CLUSTER.contains(&name)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case::any_value("PILOT_TRACE_SAMPLING", Some("100"), true)]
    #[case::from_the_pod("POD_NAME", None, true)]
    #[case::by_prefix("PILOT_DEBOUNCE_MAX", Some("5s"), true)]
    #[case::left_off("PILOT_SKIP_VALIDATE_TRUST_DOMAIN", Some("false"), true)]
    #[case::turned_on("PILOT_SKIP_VALIDATE_TRUST_DOMAIN", Some("true"), false)]
    #[case::value_elsewhere("PILOT_SKIP_VALIDATE_TRUST_DOMAIN", None, false)]
    #[case::left_on("PILOT_ENABLE_GATEWAY_API", Some("True"), true)]
    #[case::turned_off("PILOT_ENABLE_GATEWAY_API", Some("0"), false)]
    #[case::unknown("PILOT_TRACE_SAMPLING_2", Some("false"), false)]
    fn variables(#[case] name: &str, #[case] value: Option<&str>, #[case] harmless: bool) {
        assert_eq!(super::is_harmless(name, value), harmless);
    }
}
