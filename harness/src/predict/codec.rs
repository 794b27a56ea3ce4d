//! Which requests Envoy takes for HTTP, which of them it accepts, and how it stores their headers.

use super::versions::{BehaviourChange, EnvoyBehaviour};
use crate::model::{HttpRequest, Protocol};

/// The methods that Envoy's HTTP/1 parser knows. Over HTTP/2 any token will do.
const HTTP1_METHODS: &str = "ACL BIND CHECKOUT CONNECT COPY DELETE GET HEAD LINK LOCK MERGE \
    MKACTIVITY MKCALENDAR MKCOL MOVE NOTIFY OPTIONS PATCH POST PROPFIND PROPPATCH PURGE PUT REBIND \
    REPORT SEARCH SOURCE SUBSCRIBE TRACE UNBIND UNLINK UNLOCK UNSUBSCRIBE";

/// Headers that Envoy keeps in one slot, so that repeats are joined on every version.
const SINGLE_SLOT: &str = "accept accept-encoding access-control-request-headers \
    access-control-request-method access-control-request-private-network authentication \
    authorization cache-control cdn-loop content-encoding content-type grpc-accept-encoding \
    grpc-timeout if-match if-modified-since if-none-match if-range if-unmodified-since origin \
    pragma referer user-agent via x-client-trace-id x-envoy-attempt-count \
    x-envoy-decorator-operation x-envoy-downstream-service-cluster x-envoy-downstream-service-node \
    x-envoy-external-address x-envoy-is-timeout-retry x-envoy-original-host x-envoy-original-path \
    x-envoy-upstream-stream-duration-ms x-forwarded-client-cert x-forwarded-for x-forwarded-host \
    x-forwarded-port x-forwarded-proto x-request-id";

/// How Envoy turns a request away before any filter sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rejected {
    /// 400, in gRPC's terms if the request is gRPC.
    Understood,
    /// 400 before the headers are read, and so never in gRPC's terms.
    Unread,
    /// 431.
    TooLarge,
    /// The HTTP/2 stream or connection is closed.
    Closed,
}

impl Rejected {
    pub fn status(self) -> Option<u16> {
        match self {
            Self::Understood | Self::Unread => Some(400),
            Self::TooLarge => Some(431),
            Self::Closed => None,
        }
    }

    pub fn is_read(self) -> bool {
        self == Self::Understood
    }
}

/// Envoy's default limits, which Istio keeps. The count includes the `fixed` fields that are no
/// headers to the caller. Sizes are to within a few bytes, or a token's length.
fn is_too_large(message: &HttpRequest, fixed: usize) -> bool {
    let headers: usize = message.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
    message.headers.len() + fixed > 100
        || headers + message.path.len() + message.host.len() > 60 * 1024
}

pub(super) fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn is_token(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

/// Whether a sniffing listener takes the first bytes for HTTP.
pub(super) fn looks_like_http(
    protocol: Protocol,
    message: &HttpRequest,
    behaviour: EnvoyBehaviour,
) -> bool {
    let HttpRequest { method, path, .. } = message;
    let graphic = |path: &str| path.bytes().all(|byte| byte.is_ascii_graphic());
    match protocol {
        Protocol::Http1 if behaviour.has(BehaviourChange::SniffsAnyMethod) => {
            is_token(method) && graphic(path.trim_end_matches(|it| it <= ' '))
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
    message: &mut HttpRequest,
    behaviour: EnvoyBehaviour,
) -> Result<(), Rejected> {
    let in_host =
        |byte: u8| byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:@[]%".contains(&byte);
    let in_value = |byte: u8| byte == b'\t' || !byte.is_ascii_control();
    let values_valid = message.headers.iter().all(|(_, value)| value.bytes().all(in_value));
    let host_valid = message.host.bytes().all(in_host);
    let is_query = &*message.method == "QUERY" && behaviour.has(BehaviourChange::QueryMethod);
    if protocol == Protocol::Http1 {
        let path = message.path.trim_end_matches([' ', '\t']);
        let known = is_query || is_listed(HTTP1_METHODS, &message.method);
        if !(known && values_valid && path.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(Rejected::Unread);
        }
        if is_too_large(message, 1) {
            return Err(Rejected::TooLarge);
        }
        if path.len() < message.path.len() {
            message.path = path.into();
        }
    } else {
        let path_valid = message.path.bytes().all(|byte| byte > b' ' && byte != 0x7f);
        let host_valid = host_valid && !message.host.contains('@');
        let valid = path_valid && host_valid && values_valid && is_token(&message.method);
        if !valid || is_too_large(message, 4) {
            return Err(Rejected::Closed);
        }
        join_cookies(message);
    }
    join_single_slots(message);
    let typed = message.values("content-type").any(|value| !value.is_empty());
    match (host_valid, typed || !is_query) {
        (false, _) => Err(Rejected::Unread),
        (_, false) => Err(Rejected::Understood),
        _ => Ok(()),
    }
}

fn join_single_slots(message: &mut HttpRequest) {
    let repeats =
        |name: &str| message.values(name).nth(1).is_some() && is_listed(SINGLE_SLOT, name);
    let names: Vec<_> =
        message.headers.iter().map(|it| it.0.clone()).filter(|it| repeats(it)).collect();
    for name in names {
        let joined = joined(message, &name);
        message.set(&name, &joined);
    }
}

/// The value of a single-slot header, in which an empty repeat leaves no comma.
pub(super) fn joined(message: &HttpRequest, name: &str) -> String {
    message.values(name).filter(|value| !value.is_empty()).collect::<Vec<_>>().join(",")
}

/// HTTP/2 may split the cookie header, and Envoy puts it together again.
fn join_cookies(message: &mut HttpRequest) {
    let crumbs = message.values("cookie").skip_while(|value| value.is_empty());
    let cookie = crumbs.collect::<Vec<_>>().join("; ");
    message.remove("cookie");
    if !cookie.is_empty() {
        message.add("cookie", &cookie);
    }
}
