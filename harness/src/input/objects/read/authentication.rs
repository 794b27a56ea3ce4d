//! PeerAuthentication and RequestAuthentication.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde_json::Value as Json;

use super::admission::{at_most, no_longer_than};
use super::meta;
use super::values::{duration, is_http_url};
use crate::input::objects::{
    ClaimToHeader, JwtHeader, JwtRule, MtlsMode, ObjectMeta, PeerAuthentication,
    RequestAuthentication,
};
use crate::input::yaml::Cursor;
use crate::model::source::{Diagnostic, quoted};

const JWT_RULE: &[&str] = &[
    "issuer",
    "audiences",
    "jwksUri",
    "jwks_uri",
    "jwks",
    "fromHeaders",
    "fromParams",
    "fromCookies",
    "outputPayloadToHeader",
    "forwardOriginalToken",
    "outputClaimToHeaders",
    "timeout",
    "spaceDelimitedClaims",
];

fn reject_dry_run(document: Cursor) {
    if let Some(annotation) = meta::dry_run(document) {
        annotation.reject("`istio.io/dry-run` is only supported on an AuthorizationPolicy");
    }
}

pub(super) fn peer(meta: ObjectMeta, document: Cursor) -> PeerAuthentication {
    reject_dry_run(document);
    let spec = document.get("spec").only(&["selector", "mtls", "portLevelMtls"]);
    let selector = meta::selector(spec.get("selector"));
    let levels = spec.get("portLevelMtls").unique();
    if levels.is_map() && levels.entries().next().is_none() {
        levels.reject("`portLevelMtls` is empty");
    } else if levels.is_map() && selector.is_empty() {
        levels.reject("`portLevelMtls` needs a selector with labels");
    }
    let (mut ports, mut port_spans) = (BTreeMap::new(), BTreeMap::new());
    for level in levels.entries() {
        match level.key_as_port() {
            Ok(port) => {
                ports.insert(port, mode(level));
                port_spans.insert(port, level.key_span());
            }
            Err(diagnostic) => level.reader.reject(diagnostic),
        }
    }
    PeerAuthentication { meta, selector, mode: mode(spec.get("mtls")), ports, port_spans }
}

fn mode(mtls: Cursor) -> Option<MtlsMode> {
    mtls.only(&["mode"]).get("mode").word_or(&["UNSET"])
}

pub(super) fn request(meta: ObjectMeta, document: Cursor) -> RequestAuthentication {
    reject_dry_run(document);
    let spec = document.get("spec").only(&["selector", "targetRef", "targetRefs", "jwtRules"]);
    let rules = spec.get("jwtRules");
    at_most(4096, rules.list().len(), rules);
    RequestAuthentication {
        meta,
        attachment: meta::attachment(spec),
        rules: rules.list().map(jwt_rule).collect(),
    }
}

/// A string that admission does not let be empty or null.
fn filled(item: Cursor) -> String {
    item.string();
    if !item.is_present() || item.as_text() == Some("") {
        item.reject(format!("{} needs a value that is not empty", quoted(item.name)));
    }
    item.as_text().unwrap_or_default().into()
}

fn jwt_rule(rule: Cursor) -> JwtRule {
    rule.only(JWT_RULE);
    let list = |key| rule.get(key).list().map(filled).collect::<Vec<_>>();
    check_keys(rule);
    let timeout = rule.get("timeout");
    let is_valid = |text| {
        duration(text)
            .is_some_and(|length| !length.is_zero() && length.subsec_nanos() % 1_000_000 == 0)
    };
    if timeout.string().is_some_and(|text| !is_valid(text)) {
        timeout.reject("`timeout` must be a whole number of milliseconds from 1ms, such as `5s`");
    }
    let spaced = rule.get("spaceDelimitedClaims");
    at_most(64, spaced.list().len(), spaced);
    let payload_header = rule.get("outputPayloadToHeader").string().filter(|name| !name.is_empty());
    let keys = ["jwks", "jwksUri", "jwks_uri"].map(|key| rule.get(key).as_text());
    let keys: Vec<_> = keys.into_iter().flatten().flat_map(str::split_whitespace).collect();
    JwtRule {
        keys: BuildHasherDefault::<DefaultHasher>::default().hash_one(keys),
        issuer: rule.get("issuer").present().map(filled).unwrap_or_default(),
        audiences: list("audiences"),
        from_headers: rule.get("fromHeaders").list().map(header).collect(),
        from_params: list("fromParams"),
        from_cookies: list("fromCookies"),
        forward_original_token: rule
            .get("forwardOriginalToken")
            .unquoted()
            .boolean()
            .unwrap_or(false),
        output_payload_to_header: payload_header.map(String::from),
        output_claim_to_headers: rule
            .get("outputClaimToHeaders")
            .list()
            .map(claim_to_header)
            .collect(),
        space_delimited_claims: list("spaceDelimitedClaims"),
        span: rule.span(),
    }
}

fn header(item: Cursor) -> JwtHeader {
    item.only(&["name", "prefix"]);
    JwtHeader {
        name: filled(item.get("name")),
        prefix: item.get("prefix").string().unwrap_or_default().into(),
    }
}

fn claim_to_header(item: Cursor) -> ClaimToHeader {
    let header = filled(item.only(&["header", "claim"]).get("header"));
    if !header.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
        item.get("header").reject(format!("{} is not a valid header name", quoted(&header)));
    }
    ClaimToHeader { header, claim: filled(item.get("claim")) }
}

/// No message here quotes `jwks`, which may hold a private key.
fn check_keys(rule: Cursor) {
    let (uri, jwks) = (rule.get("jwksUri").or(rule.get("jwks_uri")), rule.get("jwks"));
    if !uri.is_present() && !rule.get("issuer").is_present() {
        rule.reject("a JWT rule needs an `issuer` or a `jwksUri`");
    }
    if uri.string().is_some_and(|text| !is_http_url(text)) {
        uri.reject("`jwksUri` must be an http or https URL");
    }
    no_longer_than(2048, uri);
    if rule.get("jwksUri").is_present() && rule.get("jwks_uri").is_present() {
        rule.get("jwks_uri").reject("only one of `jwksUri` and `jwks_uri` may be set");
    }
    let at_key = |message| Diagnostic::at(&jwks.key_span(), message);
    if uri.is_present() && jwks.is_present() {
        rule.reader.reject(at_key("only one of `jwks` and `jwksUri` may be set"));
    }
    let Some(text) = jwks.rendered().filter(|text| !text.is_empty()) else { return };
    let set: Json = serde_json::from_str(text).unwrap_or_default();
    let keys = set["keys"].as_array().map_or(std::slice::from_ref(&set), Vec::as_slice);
    if !keys.iter().all(is_key) {
        rule.reader.reject(at_key("`jwks` is not a JSON Web Key Set"));
    } else if keys.iter().any(|key| key["kty"] == "oct" || key["d"].is_string()) {
        let help = "publish the public key only, and replace this one";
        rule.reader.warn(at_key("`jwks` contains a private or symmetric key").help(help));
    }
}

fn is_key(key: &Json) -> bool {
    let members: &[&str] = match key["kty"].as_str() {
        Some("RSA") => &["n", "e"],
        Some("EC") => &["crv", "x", "y"],
        Some("OKP") => &["crv", "x"],
        Some("oct") => &["k"],
        _ => return false,
    };
    members.iter().all(|member| key[member].is_string())
}
