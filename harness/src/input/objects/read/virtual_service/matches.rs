//! The entries of a rule's `match`.

use std::collections::BTreeMap;

use super::gateway_names;
use crate::input::objects::read::meta::{labels, owned};
use crate::input::objects::read::route_parts::{optional_port, pattern};
use crate::input::objects::{
    HeaderKey, HttpMatch, Pattern, RuleOrigin, SourceMatch, StreamMatch, TextMatch,
};
use crate::input::yaml::Cursor;

const SOURCE: &[&str] = &["port", "gateways", "sourceLabels", "sourceNamespace"];

#[rustfmt::skip]
const HTTP: &[&str] = &[
    "name", "uri", "ignoreUriCase", "method", "authority", "scheme", "headers", "withoutHeaders",
    "queryParams", "statPrefix",
];

const CLAIMS: &str = "@request.auth.claims";

pub(super) fn http_match(item: Cursor, origin: &mut RuleOrigin) -> HttpMatch {
    item.only(&[HTTP, SOURCE].concat());
    let mut by_header = |map: Cursor| -> BTreeMap<_, _> {
        let read = |header: Cursor| {
            let (key, wanted) = (header_key(header.name), text_match(header)?);
            if let (HeaderKey::Claim(_), TextMatch::Present) = (&key, &wanted) {
                origin.unmodelled =
                    Some(header.spanned("matches a claim with no value to compare".into()));
                return None;
            }
            Some((key, wanted))
        };
        map.unique().entries().filter_map(read).collect()
    };
    let (mut headers, without_headers) =
        (by_header(item.get("headers")), by_header(item.get("withoutHeaders")));
    for name in ["method", "authority", "scheme"] {
        let wanted = item.get(name).present().and_then(text_match);
        headers.extend(wanted.map(|wanted| (HeaderKey::Header(format!(":{name}")), wanted)));
    }
    let parameter = |parameter: Cursor| Some((parameter.name.to_owned(), text_match(parameter)?));
    let uri = item.get("uri").present().and_then(text_match);
    HttpMatch {
        uri: uri.filter(|uri| !matches!(uri, TextMatch::Present)),
        ignore_uri_case: item.get("ignoreUriCase").unquoted().boolean().unwrap_or(false),
        headers,
        without_headers,
        query: item.get("queryParams").unique().entries().filter_map(parameter).collect(),
        source: source_match(item, &origin.object.meta.namespace),
    }
}

pub(super) fn stream_match(item: Cursor, namespace: &str, is_tls: bool) -> StreamMatch {
    let own = if is_tls { "sniHosts" } else { "sourceSubnet" };
    item.only(&[SOURCE, &[own, "destinationSubnets"]].concat());
    let sni_hosts = item.get("sniHosts").texts();
    if is_tls && sni_hosts.is_empty() {
        item.reject("a `tls` match needs `sniHosts`");
    }
    let subnets = item.get("destinationSubnets");
    StreamMatch {
        sni_hosts: sni_hosts.iter().map(|host| host.to_ascii_lowercase()).collect(),
        subnets: (subnets.list().len() > 0).then(|| subnets.span()),
        source: source_match(item, namespace),
    }
}

fn source_match(item: Cursor, namespace: &str) -> SourceMatch {
    SourceMatch {
        port: optional_port(item.get("port")),
        gateways: gateway_names(item.get("gateways"), namespace),
        labels: labels(item.get("sourceLabels")),
        namespace: owned(item.get("sourceNamespace")),
    }
}

/// See `ToRoutingClaim` in istio/pkg/jwt/routing.go.
fn header_key(name: &str) -> HeaderKey {
    let lower = name.to_ascii_lowercase();
    let rest = if lower.starts_with(CLAIMS) { &name[CLAIMS.len()..] } else { "" };
    let bracketed = rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    match (rest.strip_prefix('.'), bracketed) {
        (Some(keys), _) if !keys.is_empty() => {
            HeaderKey::Claim(keys.split('.').map(String::from).collect())
        }
        (_, Some(keys)) if !keys.is_empty() => {
            HeaderKey::Claim(keys.split("][").map(String::from).collect())
        }
        _ => HeaderKey::Header(lower),
    }
}

/// With no key it asks only that the value be there, as the regex `*` does under `withoutHeaders`.
pub(super) fn text_match(item: Cursor) -> Option<TextMatch> {
    let mut stated = item.only(&["exact", "prefix", "regex"]).entries().filter_map(Cursor::present);
    let Some(first) = stated.next() else { return Some(TextMatch::Present) };
    if let Some(second) = stated.next() {
        second.reject("only one of `exact`, `prefix` and `regex` may be set");
    }
    Some(match (first.name, first.string()?) {
        ("exact", text) => TextMatch::Exact(text.into()),
        ("prefix", "") if item.name != "uri" => {
            first.reject("a `prefix` cannot be empty");
            TextMatch::Present
        }
        ("prefix", text) => TextMatch::Prefix(text.into()),
        ("regex", "*") if item.name != "uri" => TextMatch::Present,
        ("regex", text) => TextMatch::Regex(pattern(first, text, Pattern::whole)?),
        _ => return None,
    })
}
