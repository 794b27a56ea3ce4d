//! The entries of a rule's `matches`.

use super::type_of;
use crate::input::objects::read::meta::owned;
use crate::input::objects::read::route_parts::pattern;
use crate::input::objects::{HeaderKey, HttpMatch, Pattern, TextMatch};
use crate::input::yaml::Cursor;

const REGEX: &str = "RegularExpression";

pub(super) fn http_match(item: Cursor) -> HttpMatch {
    let path = item.only(&["path", "headers", "queryParams", "method"]).get("path");
    let value = path.only(&["type", "value"]).get("value");
    let (kind, text) =
        (type_of(path, &["PathPrefix", "Exact", REGEX]), value.string().unwrap_or("/"));
    if kind != REGEX && (!text.starts_with('/') || text.contains("//") || text.contains(['?', '#']))
    {
        value.reject("a path must start with `/`, and have no `//`, `?` or `#`");
    }
    let uri = match kind {
        REGEX => regex(value, text),
        "Exact" => Some(TextMatch::Exact(text.into())),
        _ => Some(prefix(text)),
    };
    let mut matches =
        HttpMatch { uri, query: named(item.get("queryParams")).collect(), ..by_headers(item) };
    let method = owned(item.get("method")).map(TextMatch::Exact);
    matches.headers.extend(method.map(|method| (HeaderKey::Header(":method".into()), method)));
    matches
}

/// See `createGRPCURIMatch` in istio/pilot/pkg/config/kube/gateway/conversion.go.
pub(super) fn grpc_match(item: Cursor) -> HttpMatch {
    let call = item.only(&["method", "headers"]).get("method").only(&["type", "service", "method"]);
    let is_regex = type_of(call, &["Exact", REGEX]) == REGEX;
    let uri = match (owned(call.get("service")), owned(call.get("method"))) {
        (None, None) => {
            if call.is_present() {
                call.reject("a `method` match needs a `service` or a `method`");
            }
            None
        }
        (None, Some(method)) => regex(call, &format!("/[^/]+/{method}")),
        (Some(service), None) if is_regex => regex(call, &format!("/{service}/.+")),
        (Some(service), Some(method)) if is_regex => regex(call, &format!("/{service}/{method}")),
        (Some(service), None) => Some(TextMatch::Prefix(format!("/{service}/"))),
        (Some(service), Some(method)) => Some(TextMatch::Exact(format!("/{service}/{method}"))),
    };
    HttpMatch { uri, ..by_headers(item) }
}

fn prefix(path: &str) -> TextMatch {
    TextMatch::Prefix(path.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(path).into())
}

fn regex(item: Cursor, text: &str) -> Option<TextMatch> {
    pattern(item, text, Pattern::whole).map(TextMatch::Regex)
}

fn by_headers(item: Cursor) -> HttpMatch {
    let key = |(name, wanted): (String, _)| (HeaderKey::Header(name.to_ascii_lowercase()), wanted);
    HttpMatch { headers: named(item.get("headers")).map(key).collect(), ..HttpMatch::default() }
}

/// The entries of `headers` or `queryParams`.
fn named(list: Cursor<'_>) -> impl Iterator<Item = (String, TextMatch)> {
    list.list().filter_map(|item| {
        let value = item.only(&["type", "name", "value"]).get("value").required();
        let wanted = match (type_of(item, &["Exact", REGEX]), value.string()?) {
            (REGEX, "*") => TextMatch::Present,
            (REGEX, text) => regex(value, text)?,
            (_, text) => TextMatch::Exact(text.into()),
        };
        Some((owned(item.get("name").required())?, wanted))
    })
}
