//! Which Envoy config the rig can run. It must not be able to dial, listen, open a file or run code.
//!
//! [`strip`] takes out what decides nothing or what the rig supplies itself. [`refusal`] then
//! admits only known extensions, and no field that leads outside Envoy.

use serde_json::{Map, Value, json};

use super::proxy_config::{PEER_PRINCIPAL, each_message, is_of_type, items};
use super::source::quoted;

/// The packages below `envoy.extensions` whose messages may run. None has a field that leads outside
/// Envoy but the [`REFUSED_FIELDS`]. A `*` stands for any ending.
#[rustfmt::skip]
const KNOWN_PACKAGES: &[&str] = &[
    "filters.listener.original_dst", "filters.listener.tls_inspector", "filters.listener.http_inspector",
    "filters.listener.proxy_protocol",
    "filters.network.http_connection_manager", "filters.network.tcp_proxy", "filters.network.rbac",
    "filters.network.ext_authz", "filters.network.mongo_proxy",
    "filters.http.router", "filters.http.rbac", "filters.http.jwt_authn", "filters.http.ext_authz",
    "filters.http.cors", "filters.http.fault", "filters.http.grpc_stats", "filters.http.grpc_web",
    "filters.http.stateful_session", "filters.http.header_mutation", "filters.http.header_to_metadata",
    "filters.http.buffer", "filters.http.csrf",
    "transport_sockets.tls", "transport_sockets.raw_buffer", "transport_sockets.proxy_protocol",
    "upstreams.http", "request_id.uuid", "retry.*", "path.match.uri_template", "path.rewrite.uri_template",
    "http.stateful_session.*", "http.original_ip_detection.*", "http.header_formatters.preserve_case",
    "matching.common_inputs.network", "matching.common_inputs.ssl", "matching.input_matchers.ip",
];
/// Messages outside `envoy.extensions` that only hold data.
#[rustfmt::skip]
const KNOWN_MESSAGES: &[&str] = &[
    "envoy.config.route.v3.FilterConfig", "envoy.config.rbac.v3.Action", "google.protobuf.StringValue",
    "envoy.type.matcher.v3.HttpRequestHeaderMatchInput", "envoy.type.matcher.v3.HttpRequestQueryParamMatchInput",
    "xds.type.matcher.v3.IPMatcher",
];
/// The rig emulates it.
const ISTIO_ALPN: &str = "istio.envoy.config.filter.http.alpn.v2alpha1.FilterConfig";

/// These name a socket, a file or another source of config, let a request pick its cluster or
/// address, or hide text from [`REFUSED_FORMATS`].
#[rustfmt::skip]
const REFUSED_FIELDS: &[&str] = &[
    "socketAddress", "pipe", "envoyInternalAddress", "googleGrpc", "filename", "environmentVariable",
    "watchedDirectory", "keyLog", "accessLog", "upstreamLog", "configDiscovery", "configSource", "sdsConfig",
    "scopedRoutes", "vhds", "onDemand", "clusterHeader", "tunnelingConfig", "useHttpHeader", "rawValue",
    "eventLogPath",
];
/// Commands of Envoy's format strings that read from outside the request.
const REFUSED_FORMATS: [&str; 3] = ["%ENVIRONMENT", "%FILE_CONTENT", "%SECRET"];

/// The lists in which filters stand.
pub(crate) const FILTER_LISTS: [&str; 3] = ["listenerFilters", "filters", "httpFilters"];
/// A filter of Istio's own proxy build that does nothing but set [`PEER_PRINCIPAL`].
const PEER_PRINCIPAL_FILTER: &str = "io.istio.network.authn.Config";
/// Filters of that build which only exchange peer metadata and report telemetry.
const TELEMETRY_FILTERS: [&str; 6] = [
    "istio.metadata_exchange",
    "istio.stats",
    "istio.stackdriver",
    "istio.attributegen",
    "waypoint_downstream_peer_metadata",
    "waypoint_upstream_peer_metadata",
];

/// Takes out logs, tracing and Istio's telemetry filters, and leaves of each secret only its name.
/// `config` is in camel case.
pub(crate) fn strip(config: &mut Value) {
    each_message(config, &mut |message| {
        for (name, field) in message.iter_mut() {
            match (name.as_str(), field) {
                (list, Value::Array(filters)) if FILTER_LISTS.contains(&list) => {
                    filters.retain(|filter| !decides_nothing(filter));
                }
                ("tracing", Value::Object(tracing)) => _ = tracing.remove("provider"),
                ("rds", Value::Object(rds)) => _ = rds.remove("configSource"),
                ("commonTlsContext", Value::Object(context)) => name_secrets(context),
                ("providers", Value::Object(issuers)) => {
                    for issuer in issuers.values_mut().filter_map(Value::as_object_mut) {
                        issuer.retain(|name, _| !name.ends_with("Jwks"));
                    }
                }
                _ => {}
            }
        }
        if message.contains_key("@type") {
            message.retain(|name, _| {
                !matches!(&**name, "accessLog" | "accessLogOptions" | "upstreamLog")
            });
        }
        // The same name from the same certificate, as stock Envoy reads it.
        if message.get("filterState").is_some_and(|state| state["key"] == PEER_PRINCIPAL) {
            let name = message.remove("filterState").unwrap_or_default()["stringMatch"].take();
            message.insert("authenticated".into(), json!({"principalName": name}));
        }
    });
}

fn decides_nothing(filter: &Value) -> bool {
    TELEMETRY_FILTERS.iter().any(|name| filter["name"] == *name)
        || filter["typedConfig"]["@type"]
            .as_str()
            .is_some_and(|url| url.ends_with(PEER_PRINCIPAL_FILTER))
        || is_of_type(filter, "OriginalDst")
        || is_of_type(filter, "OriginalSrc")
}

/// Brings each way to give a certificate or a root into the one form that istiod mostly uses.
fn name_secrets(context: &mut Map<String, Value>) {
    let name_of = |secret: &Value| json!({"name": secret["name"].as_str().unwrap_or("inline")});
    let mut take = |name: &str| context.remove(name).filter(|field| !field.is_null());
    let certificates = take("tlsCertificateSdsSecretConfigs").or(take("tlsCertificates"));
    let (root, rules) = (take("validationContextSdsSecretConfig"), take("validationContext"));
    let (root, rules) = match take("combinedValidationContext") {
        Some(mut both) => (
            Some(both["validationContextSdsSecretConfig"].take()),
            Some(both["defaultValidationContext"].take()),
        ),
        None => (root, rules),
    };
    if let Some(first) = certificates.as_ref().and_then(|all| items(all).next()) {
        context.insert("tlsCertificateSdsSecretConfigs".into(), json!([name_of(first)]));
    }
    let mut rules = rules.and_then(|rules| rules.as_object().cloned()).unwrap_or_default();
    rules.remove("crl");
    if rules.remove("trustedCa").is_some() || root.is_some() {
        let root = name_of(&root.unwrap_or_default());
        let both =
            json!({"defaultValidationContext": rules, "validationContextSdsSecretConfig": root});
        context.insert("combinedValidationContext".into(), both);
    }
}

/// What keeps a piece of config from being run, in words. `config` is in camel case.
pub(crate) fn refusal(config: &Value) -> Option<String> {
    refusal_in(config, false)
}

/// `in_rules` is for the inside of an RBAC policy, whose strings are matched and never formatted.
fn refusal_in(config: &Value, in_rules: bool) -> Option<String> {
    match config {
        Value::Array(items) => items.iter().find_map(|item| refusal_in(item, in_rules)),
        Value::Object(fields) => fields.iter().find_map(|(name, field)| {
            of_field(name, field).or_else(|| refusal_in(field, in_rules || name == "policies"))
        }),
        Value::String(text) if !in_rules => {
            let command = REFUSED_FORMATS.iter().find(|command| text.contains(**command))?;
            Some(format!("the format `{command}`"))
        }
        _ => None,
    }
}

fn of_field(name: &str, field: &Value) -> Option<String> {
    let text = field.as_str().unwrap_or_default();
    let has_control = |text: &str| text.contains(char::is_control);
    match name {
        "@type" => {
            let message = text.rsplit('/').next().unwrap_or_default();
            (!is_known(message)).then(|| format!("the extension {}", quoted(message)))
        }
        "key" if text.starts_with("io.istio.") => {
            Some(format!("the state {}, which only Istio's own proxy build sets", quoted(text)))
        }
        "textFormatSource" if field.get("inlineBytes").is_some() => {
            Some("a format in base64".into())
        }
        // These come back in Envoy's log and counters, one to a line.
        "policies" if field.as_object()?.keys().any(|policy| has_control(policy)) => {
            Some("a policy whose name has a control character".into())
        }
        _ if name.ends_with("tatPrefix") && has_control(text) => {
            Some("a stat prefix with a control character".into())
        }
        _ if FILTER_LISTS.contains(&name) => items(field).find_map(untyped_filter),
        _ => REFUSED_FIELDS.contains(&name).then(|| format!("the field `{name}`")),
    }
}

/// Envoy would pick the extension by the filter's name.
fn untyped_filter(filter: &Value) -> Option<String> {
    let name = filter["name"].as_str()?;
    let is_typed = filter["typedConfig"]["@type"].is_string();
    (!is_typed).then(|| format!("the filter {}, which has no type", quoted(name)))
}

fn is_known(message: &str) -> bool {
    let package =
        message.strip_prefix("envoy.extensions.").and_then(|rest| rest.split_once(".v3."));
    let is_listed = |package: &str| {
        KNOWN_PACKAGES.iter().any(|known| match known.strip_suffix('*') {
            Some(start) => package.starts_with(start),
            None => package == *known,
        })
    };
    package.is_some_and(|(package, _)| is_listed(package))
        || message == ISTIO_ALPN
        || KNOWN_MESSAGES.contains(&message)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn typed(message: &str) -> Value {
        json!({"@type": format!("type.googleapis.com/envoy.extensions.{message}")})
    }

    #[rstest]
    #[case::rbac(typed("filters.http.rbac.v3.RBAC"), None)]
    #[case::lua(typed("filters.http.lua.v3.Lua"), Some("filters.http.lua"))]
    #[case::wasm(typed("filters.network.wasm.v3.Wasm"), Some("filters.network.wasm"))]
    #[case::forged_state(
        typed("filters.http.set_filter_state.v3.Config"),
        Some("set_filter_state")
    )]
    #[case::longer_name(typed("filters.http.rbac_x.v3.RBAC"), Some("rbac_x"))]
    #[case::by_name_alone(json!({"httpFilters": [{"name": "envoy.lua"}]}), Some("has no type"))]
    #[case::file(json!({"body": {"filename": "/etc/passwd"}}), Some("filename"))]
    #[case::socket(json!([{"a": {"socketAddress": {}}}]), Some("socketAddress"))]
    #[case::variable(json!({"header": {"value": "%ENVIRONMENT(HOME)%"}}), Some("%ENVIRONMENT"))]
    #[case::the_same_text_in_a_rule(json!({"policies": {"p": {"exact": "%ENVIRONMENT"}}}), None)]
    #[case::a_value_named_like_a_field(json!({"name": "filename"}), None)]
    fn refuses(#[case] config: Value, #[case] words: Option<&str>) {
        let found = refusal(&config);
        assert_eq!(found.is_some(), words.is_some(), "{found:?}");
        assert!(found.unwrap_or_default().contains(words.unwrap_or_default()));
    }

    #[rstest]
    #[case::by_sds(json!({
        "tlsCertificateSdsSecretConfigs": [{"name": "inline", "sdsConfig": {}}],
        "validationContextSdsSecretConfig": {"name": "inline", "sdsConfig": {}},
    }))]
    #[case::from_files(json!({
        "tlsCertificates": [{"privateKey": {"filename": "k"}}],
        "validationContext": {"trustedCa": {"filename": "c"}, "crl": {"filename": "r"}},
    }))]
    fn only_the_names_of_secrets_stay(#[case] context: Value) {
        let mut config = json!({"commonTlsContext": context});
        strip(&mut config);
        let named = json!({
            "tlsCertificateSdsSecretConfigs": [{"name": "inline"}],
            "combinedValidationContext": {
                "defaultValidationContext": {},
                "validationContextSdsSecretConfig": {"name": "inline"},
            },
        });
        assert_eq!(config["commonTlsContext"], named);
    }
}
