//! Which requests Envoy recognizes as HTTP, which of those it accepts, and how it stores their
//! headers.

use super::versions::{BehaviourChange, EnvoyBehaviour};
use crate::model::{HttpRequest, Protocol};

/// The methods that Envoy's HTTP/1 parser knows. Over HTTP/2 any token will do.
const HTTP1_METHODS: &str = "ACL BIND CHECKOUT CONNECT COPY DELETE GET HEAD LINK LOCK MERGE \
    MKACTIVITY MKCALENDAR MKCOL MOVE NOTIFY OPTIONS PATCH POST PROPFIND PROPPATCH PURGE PUT REBIND \
    REPORT SEARCH SOURCE SUBSCRIBE TRACE UNBIND UNLINK UNLOCK UNSUBSCRIBE";

/// Envoy's inline headers. It stores one value for each, so repeats are joined on every version.
const INLINE_HEADERS: &str = "accept accept-encoding access-control-request-headers \
    access-control-request-method access-control-request-private-network authentication \
    authorization cache-control cdn-loop content-encoding content-type grpc-accept-encoding \
    grpc-timeout if-match if-modified-since if-none-match if-range if-unmodified-since origin \
    pragma referer user-agent via x-client-trace-id x-envoy-attempt-count \
    x-envoy-decorator-operation x-envoy-downstream-service-cluster x-envoy-downstream-service-node \
    x-envoy-external-address x-envoy-is-timeout-retry x-envoy-original-host x-envoy-original-path \
    x-envoy-upstream-stream-duration-ms x-forwarded-client-cert x-forwarded-for x-forwarded-host \
    x-forwarded-port x-forwarded-proto x-request-id";

/// How Envoy rejects a request before any filter sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rejected {
    /// 400, or the matching gRPC status if the request is gRPC.
    AfterHeaders,
    /// 400 before the headers are parsed, and so never as a gRPC status.
    BeforeHeaders,
    /// As `AfterHeaders`, for a path that cannot be normalized.
    PathNormalization,
    /// 431.
    TooLarge,
    /// The HTTP/2 stream or connection is closed.
    Closed,
}

impl Rejected {
    pub fn status(self) -> Option<u16> {
        match self {
            Self::AfterHeaders | Self::BeforeHeaders | Self::PathNormalization => Some(400),
            Self::TooLarge => Some(431),
            Self::Closed => None,
        }
    }

    pub fn has_parsed_headers(self) -> bool {
        matches!(self, Self::AfterHeaders | Self::PathNormalization)
    }
}

/// Checks Envoy's default limits, which Istio keeps. `fixed` counts the fields that the caller does
/// not list as headers, such as `host`. The size is accurate to a few bytes, or to the length of a
/// token.
fn is_too_large(request: &HttpRequest, fixed: usize) -> bool {
    let headers: usize = request.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
    request.headers.len() + fixed > 100
        || headers + request.path.len() + request.host.len() > 60 * 1024
}

pub(super) fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn is_token(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

/// Whether Envoy's HTTP inspector recognizes the first bytes as HTTP.
pub(super) fn looks_like_http(
    protocol: Protocol,
    request: &HttpRequest,
    behaviour: EnvoyBehaviour,
) -> bool {
    let HttpRequest { method, path, .. } = request;
    let graphic = |path: &str| path.bytes().all(|byte| byte.is_ascii_graphic());
    match protocol {
        Protocol::Http1 if behaviour.has(BehaviourChange::SniffsAnyMethod) => {
            is_token(method) && graphic(path.trim_end_matches(|character| character <= ' '))
        }
        Protocol::Http1 => {
            let m_search =
                &**method == "M-SEARCH" && !behaviour.has(BehaviourChange::MSearchIsNotSniffed);
            (m_search || is_listed(HTTP1_METHODS, method)) && graphic(path.trim_end_matches(' '))
        }
        Protocol::Http2 | Protocol::Grpc => true,
        Protocol::Tcp | Protocol::Tls => false,
    }
}

/// Checks the request as it is on the wire, and leaves it as Envoy stores it.
pub(super) fn decode(
    protocol: Protocol,
    request: &mut HttpRequest,
    behaviour: EnvoyBehaviour,
) -> Result<(), Rejected> {
    let in_host =
        |byte: u8| byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:@[]%".contains(&byte);
    let in_value = |byte: u8| byte == b'\t' || !byte.is_ascii_control();
    let values_valid = request.headers.iter().all(|(_, value)| value.bytes().all(in_value));
    let host_valid = request.host.bytes().all(in_host);
    let is_query = &*request.method == "QUERY" && behaviour.has(BehaviourChange::QueryMethod);
    if protocol == Protocol::Http1 {
        let path = request.path.trim_end_matches([' ', '\t']);
        let known = is_query || is_listed(HTTP1_METHODS, &request.method);
        if !(known && values_valid && path.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(Rejected::BeforeHeaders);
        }
        if is_too_large(request, 1) {
            return Err(Rejected::TooLarge);
        }
        if path.len() < request.path.len() {
            request.path = path.into();
        }
    } else {
        let path_valid = request.path.bytes().all(|byte| byte > b' ' && byte != 0x7f);
        let host_valid = host_valid && !request.host.contains('@');
        let valid = path_valid && host_valid && values_valid && is_token(&request.method);
        if !valid || is_too_large(request, 4) {
            return Err(Rejected::Closed);
        }
        join_cookies(request);
    }
    join_inline_headers(request);
    let typed = request.values("content-type").any(|value| !value.is_empty());
    match (host_valid, typed || !is_query) {
        (false, _) => Err(Rejected::BeforeHeaders),
        (_, false) => Err(Rejected::AfterHeaders),
        _ => Ok(()),
    }
}

fn join_inline_headers(request: &mut HttpRequest) {
    let repeats =
        |name: &str| request.values(name).nth(1).is_some() && is_listed(INLINE_HEADERS, name);
    let names: Vec<_> =
        request.headers.iter().map(|(name, _)| name.clone()).filter(|name| repeats(name)).collect();
    for name in names {
        let joined = joined(request, &name);
        request.set(&name, &joined);
    }
}

/// The value of an inline header. An empty repeat adds no comma.
pub(super) fn joined(request: &HttpRequest, name: &str) -> String {
    request.values(name).filter(|value| !value.is_empty()).collect::<Vec<_>>().join(",")
}

/// HTTP/2 may split the cookie header, and Envoy puts it together again.
fn join_cookies(request: &mut HttpRequest) {
    let crumbs = request.values("cookie").skip_while(|value| value.is_empty());
    let cookie = crumbs.collect::<Vec<_>>().join("; ");
    request.remove("cookie");
    if !cookie.is_empty() {
        request.add("cookie", &cookie);
    }
}
