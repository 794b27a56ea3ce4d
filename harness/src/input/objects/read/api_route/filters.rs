//! The `filters` of a rule and of a backend.

use std::collections::HashSet;

use super::{Unmodelled, type_of};
use crate::input::objects::read::meta::owned;
use crate::input::objects::read::route_parts::{Edit, pattern};
use crate::input::objects::{
    Cors, HeaderEdits, HttpRule, PathRewrite, Pattern, Rewrite, RouteAction, RouteKind, TextMatch,
};
use crate::input::yaml::Cursor;

/// Each `type`, and the key that has its settings.
const FILTERS: [(&str, &str); 8] = [
    ("RequestHeaderModifier", "requestHeaderModifier"),
    ("ResponseHeaderModifier", "responseHeaderModifier"),
    ("RequestMirror", "requestMirror"),
    ("RequestRedirect", "requestRedirect"),
    ("URLRewrite", "urlRewrite"),
    ("CORS", "cors"),
    ("ExternalAuth", "externalAuth"),
    ("ExtensionRef", "extensionRef"),
];

/// What istiod takes the origin `*` for.
const ANY_ORIGIN: &str = r"^[a-zA-Z][a-zA-Z0-9+.-]*://[^/\s?#]+$";

/// Each filter's type and settings.
fn typed(list: Cursor<'_>) -> impl Iterator<Item = (&'static str, Cursor<'_>)> {
    list.list().map(|item| {
        item.get("type").required();
        let kind = type_of(item, &FILTERS.map(|(kind, _)| kind));
        let key = FILTERS.iter().find(|(known, _)| *known == kind).map_or("", |(_, key)| key);
        (kind, item.only(&["type", key]).get(key).required())
    })
}

/// istiod drops the whole object for one filter that it does not know there. See
/// `convertHTTPRoute` in istio/pilot/pkg/config/kube/gateway/conversion.go.
fn unknown(kind: &str, settings: Cursor) -> Unmodelled {
    Some(settings.spanned(format!("has a filter of the type `{kind}` where Istio takes none")))
}

pub(super) fn apply_filters(list: Cursor, rule: &mut HttpRule, of_object: &mut Unmodelled) {
    let is_http = rule.origin.object.kind == RouteKind::Http;
    for (kind, settings) in typed(list) {
        match kind {
            "RequestHeaderModifier" => rule.headers = Some(header_edits(settings)),
            "ResponseHeaderModifier" => {}
            "RequestMirror" => rule.mirrors.extend(owned(settings.get("backendRef").get("name"))),
            "RequestRedirect" if is_http => {
                if !rule.destinations().is_empty() {
                    settings
                        .reject("a rule cannot have both a `RequestRedirect` and `backendRefs`");
                }
                let status = settings
                    .only(&["scheme", "hostname", "path", "port", "statusCode"])
                    .get("statusCode");
                let code = status.unquoted().number(0..=u16::MAX).unwrap_or(302);
                if !matches!(code, 301..=303 | 307 | 308) {
                    status.report("a redirect's status is 301, 302, 303, 307 or 308");
                }
                rule.action = RouteAction::Redirect(code);
            }
            "URLRewrite" if is_http => rule.rewrite = Some(rewrite(settings, rule)),
            "CORS" if is_http => {
                let origins = settings.get("allowOrigins").list().filter_map(origin).collect();
                rule.cors = Some(Cors { origins, answers_other_origins: true });
            }
            _ => *of_object = unknown(kind, settings),
        }
    }
}

pub(super) fn of_backend(list: Cursor, of_object: &mut Unmodelled) -> HeaderEdits {
    let mut edits = HeaderEdits::default();
    for (kind, settings) in typed(list) {
        match kind {
            "RequestHeaderModifier" => edits = header_edits(settings),
            "ResponseHeaderModifier" => {}
            _ => *of_object = unknown(kind, settings),
        }
    }
    edits
}

/// Of two entries for one header the first counts.
fn header_edits(settings: Cursor) -> HeaderEdits {
    let mut edits = HeaderEdits::default();
    edits.read_removals(settings.only(&["set", "add", "remove"]).get("remove"));
    for (key, edit) in [("set", Edit::Set), ("add", Edit::Add)] {
        let mut seen = HashSet::new();
        for header in settings.get(key).list() {
            let name = owned(header.only(&["name", "value"]).get("name").required());
            if let Some(name) = name.filter(|name| seen.insert(name.to_ascii_lowercase())) {
                edits.read_edit(edit, &name, header.get("value").required());
            }
        }
    }
    edits
}

/// See `createRewriteFilter` in istio/pilot/pkg/config/kube/gateway/conversion.go.
fn rewrite(settings: Cursor, rule: &HttpRule) -> Rewrite {
    let path = settings.only(&["hostname", "path"]).get("path").present().and_then(|path| {
        path.only(&["type", "replaceFullPath", "replacePrefixMatch"]).get("type").required();
        if type_of(path, &["ReplaceFullPath", "ReplacePrefixMatch"]) == "ReplaceFullPath" {
            let whole = path.get("replaceFullPath").required().string()?;
            return Some(PathRewrite::Regex(
                pattern(path, "/.*", Pattern::anywhere)?,
                whole.into(),
            ));
        }
        if !matches!(&rule.matches[..], [only] if matches!(only.uri, Some(TextMatch::Prefix(_)))) {
            path.reject("`ReplacePrefixMatch` needs exactly one match, of the type `PathPrefix`");
        }
        let prefix = path.get("replacePrefixMatch").required().string()?;
        let prefix = prefix.strip_suffix('/').unwrap_or(prefix);
        Some(PathRewrite::Matched(if prefix.is_empty() { "/" } else { prefix }.into()))
    });
    Rewrite { path, authority: owned(settings.get("hostname")) }
}

/// See `createCorsFilter` in istio/pilot/pkg/config/kube/gateway/conversion.go.
fn origin(item: Cursor) -> Option<TextMatch> {
    let text = item.required().string()?;
    let regex = match text.split_once('*') {
        None => return Some(TextMatch::Exact(text.into())),
        Some(("", "")) => ANY_ORIGIN.into(),
        Some((start, "")) => return Some(TextMatch::Prefix(start.into())),
        Some(_) => format!("^{}$", regex::escape(text).replace(r"\*", ".*")),
    };
    pattern(item, &regex, Pattern::whole).map(TextMatch::Regex)
}
