//! RequestAuthentication: which token a proxy finds, and whether it verifies.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::attributes::Attributes;
use super::versions::BehaviourChange;
use crate::input::objects::JwtRule;
use crate::model::{HttpRequest, Probe, Token, TokenState};

/// The placeholder that a predicted request carries instead of the probe's signed token.
pub(super) const TOKEN_TEXT: &str = "eyJhbGciOiJFUzI1NiIsInR5cCI6IkpXVCJ9.eyJ-the-claims.signature";

/// The same for the token that an authorizer returns.
pub(super) const RETURNED_TOKEN_TEXT: &str =
    "eyJhbGciOiJFUzI1NiIsInR5cCI6IkpXVCJ9.eyJ-returned.signature";

/// The token that a placeholder stands for.
fn token_of<'p>(probe: &'p Probe, text: &str) -> Option<&'p Token> {
    match text {
        TOKEN_TEXT => probe.token.as_deref(),
        RETURNED_TOKEN_TEXT => probe.authorizer.token(),
        _ => None,
    }
}

/// A placeholder for a header value that Envoy encodes from the token.
pub(super) const ENCODED: &str = "eyJ-encoded";

/// The result of the JWT filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenResult {
    Verified,
    Missing,
    /// A CORS preflight is not checked.
    Preflight,
    Malformed,
    UnknownIssuer,
    Expired,
    WrongAudience,
    Forged,
}

impl TokenResult {
    /// The status with which the request is stopped, if it is.
    pub fn status(self) -> Option<u16> {
        match self {
            Self::Verified | Self::Missing | Self::Preflight => None,
            Self::WrongAudience => Some(403),
            _ => Some(401),
        }
    }
}

/// Checks the request against `rules`. A verified token adds its claims to `attributes`, and may
/// change the headers.
///
/// A request passes if any rule verifies a token, or if every rule finds either a valid token or
/// none. See `convertToEnvoyJwtConfig` in istio/pilot/pkg/security/authn/policy_applier.go.
pub(super) fn authenticate(
    rules: &[JwtRule],
    probe: &Probe,
    attributes: &mut Attributes,
) -> TokenResult {
    let Some(request) = &mut attributes.http else { return TokenResult::Missing };
    if attributes.behaviour.has(BehaviourChange::ClaimHeadersAlwaysRemoved) {
        rules.iter().for_each(|rule| remove_claim_headers(rule, request));
    }
    if is_preflight(request) {
        return TokenResult::Preflight;
    }
    let mut check = |rule| verify(rule, probe, request, &mut attributes.claims);
    let mut results = Vec::new();
    for rule in rules {
        match check(rule) {
            TokenResult::Verified => return TokenResult::Verified,
            other => results.push(other),
        }
    }
    // With several rules, Envoy tries each again and now allows a missing token. By then a verified
    // token may have been removed, together with a bad one in the same header.
    if rules.len() > 1 && rules.iter().all(|rule| check(rule).status().is_none()) {
        return if attributes.claims.is_some() {
            TokenResult::Verified
        } else {
            TokenResult::Missing
        };
    }
    // "Unknown issuer" may only mean that the token is for another rule, so Envoy prefers to report
    // any other failure.
    let mut failures = results.into_iter().filter(|result| *result != TokenResult::Missing);
    let is_specific = |result: &TokenResult| *result != TokenResult::UnknownIssuer;
    match failures.next() {
        None => TokenResult::Missing,
        Some(first) if is_specific(&first) => first,
        Some(first) => failures.rfind(is_specific).unwrap_or(first),
    }
}

/// Removes the headers that the rule copies claims to, so that a caller cannot forge them.
fn remove_claim_headers(rule: &JwtRule, request: &mut HttpRequest) {
    let copies = rule.output_claim_to_headers.iter().map(|copy| &copy.header);
    for name in copies.chain(&rule.output_payload_to_header) {
        request.remove(&name.to_ascii_lowercase());
    }
}

fn is_preflight(request: &HttpRequest) -> bool {
    let has = |name| request.values(name).any(|value| !value.is_empty());
    &*request.method == "OPTIONS" && has("origin") && has("access-control-request-method")
}

/// The headers, with their prefixes, and the query parameters in which a rule looks for tokens. The
/// defaults apply only if the rule names no location at all.
fn locations(rule: &JwtRule) -> (Vec<(String, &str)>, Vec<&str>) {
    if rule.from_headers.is_empty() && rule.from_params.is_empty() && rule.from_cookies.is_empty() {
        return (vec![("authorization".into(), "Bearer ")], vec!["access_token"]);
    }
    let headers =
        rule.from_headers.iter().map(|header| (header.name.to_ascii_lowercase(), &*header.prefix));
    (headers.collect(), rule.from_params.iter().map(String::as_str).collect())
}

/// The values in the request that `rule` treats as tokens.
fn candidates(rule: &JwtRule, request: &HttpRequest) -> Vec<String> {
    let (headers, params) = locations(rule);
    let in_headers = headers.iter().flat_map(|(name, prefix)| {
        request.values(name).filter_map(|value| after_prefix(value, prefix).map(String::from))
    });
    let query = request.path.split_once('?').map_or("", |(_, query)| query);
    let in_params = params.iter().filter_map(|name| lookup(query.split('&'), name));
    let in_cookies = rule.from_cookies.iter().filter_map(|name| {
        let cookies = request.values("cookie").flat_map(|line| line.split(';'));
        lookup(cookies.map(str::trim_start), name).filter(|value| !value.is_empty())
    });
    in_headers.chain(in_params).chain(in_cookies).collect()
}

fn after_prefix<'a>(value: &'a str, prefix: &str) -> Option<&'a str> {
    if prefix.is_empty() {
        return Some(value);
    }
    let outside_token =
        |character: char| !character.is_ascii_alphanumeric() && !"-_.".contains(character);
    value.split_once(prefix)?.1.trim_start_matches(outside_token).split(outside_token).next()
}

fn lookup<'a>(pairs: impl Iterator<Item = &'a str>, name: &str) -> Option<String> {
    let mut pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs.find(|(key, _)| *key == name).map(|(_, value)| value.into())
}

/// Every token that a rule finds must verify. Envoy tries the last one first, and edits the request
/// after each that verifies.
fn verify(
    rule: &JwtRule,
    probe: &Probe,
    request: &mut HttpRequest,
    claims: &mut Option<Map<String, Value>>,
) -> TokenResult {
    remove_claim_headers(rule, request);
    let mut result = TokenResult::Missing;
    for text in candidates(rule, request).iter().rev() {
        let Some(token) = token_of(probe, text) else {
            return TokenResult::Malformed;
        };
        result = verify_token(rule, token);
        if result != TokenResult::Verified {
            break;
        }
        if !rule.forward_original_token {
            remove_token(rule, text, request);
        }
        *claims = Some(accept(rule, token, request));
    }
    result
}

fn verify_token(rule: &JwtRule, token: &Token) -> TokenResult {
    let claim = |name: &str| token.claims.get(name);
    let audiences: Vec<_> = match claim("aud") {
        Some(Value::Array(items)) => items.iter().collect(),
        other => other.into_iter().collect(),
    };
    let mut texts = ["iss", "sub", "jti"].into_iter().filter_map(claim).chain(audiences.clone());
    let accepted = |audience: &&Value| {
        let audience = bare_audience(audience.as_str().unwrap_or_default());
        rule.audiences.iter().any(|wanted| bare_audience(wanted) == audience)
    };
    if !texts.all(Value::is_string) || claim("iat").is_some_and(|time| !time.is_u64()) {
        TokenResult::Malformed
    } else if !rule.issuer.is_empty() && token.issuer() != Some(&rule.issuer) {
        TokenResult::UnknownIssuer
    } else if token.state == TokenState::Expired {
        TokenResult::Expired
    } else if !rule.audiences.is_empty() && !audiences.iter().any(accepted) {
        TokenResult::WrongAudience
    } else if token.state == TokenState::Forged {
        TokenResult::Forged
    } else {
        TokenResult::Verified
    }
}

/// Envoy compares audiences without their scheme and one trailing slash.
pub(crate) fn bare_audience(audience: &str) -> &str {
    let rest = audience.strip_prefix("http://").or_else(|| audience.strip_prefix("https://"));
    let rest = rest.unwrap_or(audience);
    rest.strip_suffix('/').unwrap_or(rest)
}

/// Edits the request as `rule` says, and returns the claims as policies will see them.
fn accept(rule: &JwtRule, token: &Token, request: &mut HttpRequest) -> Map<String, Value> {
    if let Some(name) = &rule.output_payload_to_header {
        request.add(&name.to_ascii_lowercase(), ENCODED);
    }
    let mut payload = Value::Object(token.claims.clone());
    for copy in &rule.output_claim_to_headers {
        let text = match copy.claim.split('.').try_fold(&payload, |value, key| value.get(key)) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => text.clone(),
            Some(Value::Array(_) | Value::Object(_)) => ENCODED.into(),
            Some(Value::Number(number)) => match number.as_f64() {
                Some(number) if number.fract() != 0.0 => format!("{number:.6}"),
                whole => whole.unwrap_or_default().to_string(),
            },
            Some(scalar) => scalar.to_string(),
        };
        if !text.is_empty() {
            request.add(&copy.header.to_ascii_lowercase(), &text);
        }
    }
    // istiod always adds `permission` and `scope` to the claims that are split at spaces. See
    // `buildSpaceDelimitedClaims` in istio/pilot/pkg/security/authn/policy_applier.go.
    let listed = rule.space_delimited_claims.iter().map(String::as_str);
    for name in listed.chain(["permission", "scope"]) {
        if let Some(claim) = payload.get_mut(name)
            && let Some(text) = claim.as_str()
        {
            *claim = text.split(' ').filter(|word| !word.is_empty()).collect();
        }
    }
    payload.as_object_mut().map(std::mem::take).unwrap_or_default()
}

/// Removes the token from headers and query parameters. Envoy leaves one in a cookie.
fn remove_token(rule: &JwtRule, text: &str, request: &mut HttpRequest) {
    let (headers, params) = locations(rule);
    for (name, _) in headers {
        if request.values(&name).any(|value| value.contains(text)) {
            request.remove(&name);
        }
    }
    let Some((path, query)) = request.path.split_once('?') else { return };
    let carries = |pair: &&str| params.iter().any(|name| *pair == format!("{name}={text}"));
    if query.split('&').any(|pair| carries(&pair)) {
        // Envoy writes the query anew from what it has parsed: sorted by name, and with decoded values.
        let kept = query.split_terminator('&').filter(|pair| !carries(pair));
        let mut kept = Vec::from_iter(kept.map(|pair| pair.split_once('=').unwrap_or((pair, ""))));
        kept.sort_by_key(|(name, _)| *name);
        let written = |(name, value): &(&str, &str)| {
            format!("{name}={}", percent_decode_str(value).decode_utf8_lossy())
        };
        let joint = if kept.is_empty() { "" } else { "?" };
        request.path =
            format!("{path}{joint}{}", Vec::from_iter(kept.iter().map(written)).join("&")).into();
    }
}
