//! One value of a policy as one Envoy matcher. The generators that the comments name are in
//! istio/pilot/pkg/security/authz/model/generator.go.

use std::net::{IpAddr, Ipv6Addr};

use serde_json::{Value, json};

use super::{ListenerProtocol, field};

/// The key under which the JWT filter leaves a verified token's claims.
pub(super) const PAYLOAD: &str = "payload";

/// `*` alone matches any text that is not empty, a leading star makes a suffix match, and otherwise
/// a trailing one makes a prefix match. Any other star is literal. See `StringMatcherWithPrefix` in
/// istio/pilot/pkg/security/authz/matcher/string.go.
pub(super) fn string(value: &str) -> Value {
    if value == "*" {
        non_empty()
    } else if let Some(suffix) = value.strip_prefix('*') {
        field("suffix", suffix)
    } else if let Some(prefix) = value.strip_suffix('*') {
        field("prefix", prefix)
    } else {
        field("exact", value)
    }
}

pub(super) fn string_ignoring_case(value: &str) -> Value {
    let mut matcher = string(value);
    matcher["ignoreCase"] = true.into();
    matcher
}

fn non_empty() -> Value {
    regex(".+")
}

pub(super) fn regex(pattern: impl Into<Value>) -> Value {
    field("safeRegex", field("regex", pattern))
}

/// Escapes what Go's `regexp.QuoteMeta` does.
pub(in crate::xds) fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    for character in text.chars() {
        if r"\.+*?()|[]{}^$".contains(character) {
            quoted.push('\\');
        }
        quoted.push(character);
    }
    quoted
}

/// For a header, `*` alone only requires that it is present, even if empty. See `HeaderMatcher` in
/// istio/pilot/pkg/security/authz/matcher/header.go.
pub(super) fn header(name: &str, value: &str, text: fn(&str) -> Value) -> Value {
    match value {
        "*" => json!({"header": {"name": name, "presentMatch": true}}),
        _ => json!({"header": {"name": name, "stringMatch": text(value)}}),
    }
}

pub(super) fn path(value: &str) -> Value {
    if !value.contains("{*}") && !value.contains("{**}") {
        return field("urlPath", field("path", string(value)));
    }
    json!({"uriTemplate": {
        "name": "uri-template",
        "typedConfig": {
            "@type": "type.googleapis.com/envoy.extensions.path.match.uri_template.v3.UriTemplateMatchConfig",
            "pathTemplate": value.replace("{*}", "*").replace("{**}", "**"),
        },
    }})
}

pub(super) fn port(value: &str) -> Option<Value> {
    // Rust reads a leading `+`; Go does not.
    let port: u16 = value.parse().ok().filter(|_| !value.starts_with('+'))?;
    Some(field("destinationPort", port))
}

/// An address or a block, as Go's `netip` reads them. Host bits stay as they are written.
pub(super) fn cidr(value: &str) -> Option<Value> {
    let width = |address: IpAddr| if address.is_ipv4() { 32 } else { 128 };
    let (address, length) = if let Some((address, digits)) = value.split_once('/') {
        let address: IpAddr = address.parse().ok()?;
        let length: u8 = digits.parse().ok()?;
        (length.to_string() == digits && length <= width(address)).then_some((address, length))?
    } else {
        let address = match value.split_once('%') {
            Some((_, "")) => return None,
            Some((address, _zone)) => address.parse::<Ipv6Addr>().ok()?.into(),
            None => value.parse().ok()?,
        };
        (address, width(address))
    };
    Some(json!({"addressPrefix": address.to_string(), "prefixLen": length}))
}

fn peer(name: Value) -> Value {
    field("authenticated", field("principalName", name))
}

pub(super) fn principal(value: &str) -> Value {
    peer(match value.strip_prefix('*') {
        Some("") => non_empty(),
        Some(suffix) => regex(format!("spiffe://.*{}", quote(suffix))),
        None => string(&format!("spiffe://{value}")),
    })
}

/// Every star of a namespace becomes `.*`, which also matches slashes. See `srcNamespaceGenerator`.
pub(super) fn namespace(value: &str) -> Value {
    let literals: Vec<_> = value.split('*').map(quote).collect();
    peer(regex(format!(".*/ns/{}/.*", literals.join(".*"))))
}

pub(super) fn service_account(value: &str, policy_namespace: &str) -> Value {
    let (namespace, account) = value.split_once('/').unwrap_or((policy_namespace, value));
    peer(regex(format!("spiffe://.+/ns/{}/(.+/|)sa/{}(/.+)?", quote(namespace), quote(account))))
}

pub(super) fn trust_domain(value: &str) -> Value {
    peer(match value.split_once('*') {
        None => field("prefix", format!("spiffe://{value}/")),
        Some(("", "")) => field("prefix", "spiffe://"),
        Some((head, tail)) => regex(format!("spiffe://{}[^/]*{}/.*", quote(head), quote(tail))),
    })
}

/// The matchers of `iss` and of `sub`. The value is split at its last slash, even if that is part
/// of the issuer's URL. See `requestPrincipalGenerator`.
pub(super) fn request_principal(value: &str) -> [Value; 2] {
    let exact = |text| field("exact", text);
    let (issuer, subject) = match value.rsplit_once('/') {
        Some((issuer, subject)) if value.starts_with('*') => (string(issuer), exact(subject)),
        Some((issuer, subject)) if value.ends_with('*') => {
            let subject = match &subject[..subject.len() - 1] {
                "" => non_empty(),
                prefix => field("prefix", prefix),
            };
            (exact(issuer), subject)
        }
        Some((issuer, subject)) => (exact(issuer), exact(subject)),
        None if value.starts_with('*') => (non_empty(), string(value)),
        None if value.ends_with('*') => (string(value), non_empty()),
        None => (exact(value), exact("")),
    };
    [("iss", issuer), ("sub", subject)]
        .map(|(claim, text)| payload(&[claim], field("stringMatch", text)))
}

/// Matches a claim that is one of `values`, or a list that contains one. See
/// `requestClaimGenerator`.
pub(super) fn claim(keys: &[impl AsRef<str>], values: &[&str]) -> Value {
    let text = any_value(values.iter().map(|value| field("stringMatch", string(value))).collect());
    payload(keys, any_value(vec![in_list(text.clone()), text]))
}

fn payload(keys: &[impl AsRef<str>], value: Value) -> Value {
    let path = [PAYLOAD].into_iter().chain(keys.iter().map(AsRef::as_ref));
    field("metadata", metadata(&ListenerProtocol::Http.filter_name("jwt_authn"), path, value))
}

/// Matches another filter's metadata. A value in brackets matches an item of a list. See
/// `envoyFilterGenerator`.
pub(super) fn experimental(filter: &str, key: &str, values: &[&str]) -> Value {
    let matchers = values.iter().map(|value| {
        if value.starts_with('[') && value.ends_with(']') {
            in_list(field("stringMatch", string(value.trim_matches(['[', ']']))))
        } else {
            field("stringMatch", string(value))
        }
    });
    field("metadata", metadata(filter, [key], any_value(matchers.collect())))
}

pub(super) fn metadata<'a>(
    filter: &str,
    path: impl IntoIterator<Item = &'a str>,
    value: Value,
) -> Value {
    let path: Vec<_> = path.into_iter().map(|key| field("key", key)).collect();
    json!({"filter": filter, "path": path, "value": value})
}

pub(super) fn in_list(item: Value) -> Value {
    field("listMatch", field("oneOf", item))
}

pub(super) fn any_value(matchers: Vec<Value>) -> Value {
    match <[Value; 1]>::try_from(matchers) {
        Ok([only]) => only,
        Err(several) => field("orMatch", field("valueMatchers", several)),
    }
}
