//! The defaults in the Gateway API's schemas, which an API server fills in. istiod relies on them.

use serde_json::Value;

use super::{GATEWAY_API, is_a};

/// A path below `spec`, in which `*` is each item of a list, and the JSON of its default.
type Default = (&'static str, &'static str);

const GROUP: &str = r#""gateway.networking.k8s.io""#;
const CORE_GROUP: &str = r#""""#;

const OF_LISTENERS: &[Default] = &[
    ("addresses/*/type", r#""IPAddress""#),
    ("allowedListeners/namespaces", "{}"),
    ("allowedListeners/namespaces/from", r#""None""#),
    ("listeners/*/allowedRoutes", "{}"),
    ("listeners/*/allowedRoutes/kinds/*/group", GROUP),
    ("listeners/*/allowedRoutes/namespaces", "{}"),
    ("listeners/*/allowedRoutes/namespaces/from", r#""Same""#),
    ("listeners/*/tls/mode", r#""Terminate""#),
    ("listeners/*/tls/certificateRefs/*/group", CORE_GROUP),
    ("listeners/*/tls/certificateRefs/*/kind", r#""Secret""#),
    ("tls/backend/clientCertificateRef/group", CORE_GROUP),
    ("tls/backend/clientCertificateRef/kind", r#""Secret""#),
    ("tls/frontend/default/validation/mode", r#""AllowValidOnly""#),
    ("tls/frontend/perPort/*/tls/validation/mode", r#""AllowValidOnly""#),
    ("parentRef/group", GROUP),
    ("parentRef/kind", r#""Gateway""#),
];
const OF_HTTP_ROUTES: &[Default] = &[
    ("rules", "[{}]"),
    ("rules/*/matches", "[{}]"),
    ("rules/*/matches/*/path", "{}"),
    ("rules/*/matches/*/path/type", r#""PathPrefix""#),
    ("rules/*/matches/*/path/value", r#""/""#),
    ("rules/*/matches/*/queryParams/*/type", r#""Exact""#),
];
const OF_ROUTES: &[Default] = &[
    ("parentRefs/*/group", GROUP),
    ("parentRefs/*/kind", r#""Gateway""#),
    ("rules/*/backendRefs/*/group", CORE_GROUP),
    ("rules/*/backendRefs/*/kind", r#""Service""#),
    ("rules/*/backendRefs/*/weight", "1"),
    ("rules/*/matches/*/headers/*/type", r#""Exact""#),
    ("rules/*/matches/*/method/type", r#""Exact""#),
    ("rules/*/sessionPersistence/type", r#""Cookie""#),
    ("rules/*/sessionPersistence/cookieConfig/lifetimeType", r#""Session""#),
];
/// A rule has filters, and so has each of its backends.
const FILTER_LISTS: [&str; 2] = ["rules/*/filters/*", "rules/*/backendRefs/*/filters/*"];
const OF_FILTERS: &[Default] = &[
    ("cors/maxAge", "5"),
    ("requestRedirect/statusCode", "302"),
    ("requestMirror/backendRef/group", CORE_GROUP),
    ("requestMirror/backendRef/kind", r#""Service""#),
    ("requestMirror/fraction/denominator", "100"),
    ("externalAuth/backendRef/group", CORE_GROUP),
    ("externalAuth/backendRef/kind", r#""Service""#),
];

pub(super) fn fill_defaults(object: &mut Value) {
    let is_one_of = |kinds: &[&str]| kinds.iter().any(|kind| is_a(object, GATEWAY_API, kind));
    let lists = match () {
        () if is_one_of(&["Gateway", "ListenerSet"]) => [OF_LISTENERS, &[]],
        () if is_one_of(&["HTTPRoute"]) => [OF_HTTP_ROUTES, OF_ROUTES],
        () if is_one_of(&["GRPCRoute", "TLSRoute", "TCPRoute"]) => [OF_ROUTES, &[]],
        () => return,
    };
    for (path, default) in lists.concat() {
        fill(&mut object["spec"], path, default);
    }
    for (list, (path, default)) in
        FILTER_LISTS.iter().flat_map(|list| OF_FILTERS.iter().map(move |row| (list, row)))
    {
        fill(&mut object["spec"], &format!("{list}/{path}"), default);
    }
}

/// Sets the field at the end of `path` wherever its owner exists and lacks it.
fn fill(owner: &mut Value, path: &str, default: &str) {
    match (path.split_once('/'), owner) {
        (Some(("*", rest)), Value::Array(items)) => {
            items.iter_mut().for_each(|item| fill(item, rest, default))
        }
        (Some((name, rest)), Value::Object(fields)) => {
            fields.get_mut(name).into_iter().for_each(|field| fill(field, rest, default));
        }
        (None, Value::Object(fields)) if fields.get(path).is_none_or(Value::is_null) => {
            fields.insert(path.into(), serde_json::from_str(default).unwrap_or_default());
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_left_out_is_filled_in() {
        let rules = json!([{"backendRefs": [{"weight": 0}]}, {"matches": [{"method": "GET", "path": {"value": "/a"}}]}]);
        let mut route = json!({"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "spec": {"rules": rules}});
        fill_defaults(&mut route);
        let prefix = |value| json!({"type": "PathPrefix", "value": value});
        let filled = json!([
            {"backendRefs": [{"group": "", "kind": "Service", "weight": 0}], "matches": [{"path": prefix("/")}]},
            {"matches": [{"method": "GET", "path": prefix("/a")}]},
        ]);
        assert_eq!(route["spec"], json!({"rules": filled}));
    }
}
