//! What a proxy does to an HTTP request before any filter sees it.

use std::net::IpAddr;

use super::path::normalize;
use super::versions::Quirks;
use crate::istio::Normalization;
use crate::model::{Identity, Message, Protocol};

/// The methods that Envoy's HTTP/1 parser knows. Over HTTP/2 any token will do.
const HTTP1_METHODS: &[&str] = &[
    "ACL",
    "BIND",
    "CHECKOUT",
    "CONNECT",
    "COPY",
    "DELETE",
    "GET",
    "HEAD",
    "LINK",
    "LOCK",
    "M-SEARCH",
    "MERGE",
    "MKACTIVITY",
    "MKCALENDAR",
    "MKCOL",
    "MOVE",
    "NOTIFY",
    "OPTIONS",
    "PATCH",
    "POST",
    "PROPFIND",
    "PROPPATCH",
    "PURGE",
    "PUT",
    "REBIND",
    "REPORT",
    "SEARCH",
    "SOURCE",
    "SUBSCRIBE",
    "TRACE",
    "UNBIND",
    "UNLINK",
    "UNLOCK",
    "UNSUBSCRIBE",
];

/// Headers that Envoy keeps in one slot, so that repeats are joined on every version.
const SINGLE_SLOT: &[&str] = &[
    "accept",
    "accept-encoding",
    "access-control-request-headers",
    "access-control-request-method",
    "authorization",
    "cache-control",
    "cdn-loop",
    "content-encoding",
    "content-type",
    "grpc-accept-encoding",
    "grpc-timeout",
    "if-match",
    "if-modified-since",
    "if-none-match",
    "if-range",
    "if-unmodified-since",
    "origin",
    "pragma",
    "referer",
    "user-agent",
    "via",
    "x-client-trace-id",
    "x-forwarded-client-cert",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-port",
    "x-forwarded-proto",
    "x-request-id",
];

/// Stands for the random id that a proxy gives a request.
const REQUEST_ID: &str = "00000000-0000-4000-8000-000000000000";

/// A proxy that reads HTTP.
pub(super) struct Reader<'a> {
    pub role: Role,
    pub normalization: Normalization,
    pub quirks: Quirks,
    pub source: IpAddr,
    pub encrypted: bool,
    /// The caller's identity and the proxy's own, after a handshake with a client certificate.
    pub peers: Option<(&'a Identity, &'a Identity)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Outbound,
    Inbound,
    Gateway { trusted_proxies: u32 },
}

/// A request that Envoy rejects, and the status that it answers, if it answers at all.
pub(super) struct Rejected(pub Option<u16>);

/// Whether a sniffing listener takes the first bytes for HTTP.
pub(super) fn looks_like_http(protocol: Protocol, message: &Message) -> bool {
    match protocol {
        Protocol::Http1 => valid_request_line(message),
        Protocol::Http2 | Protocol::Grpc => true,
        Protocol::Tcp | Protocol::Tls => false,
    }
}

fn valid_request_line(message: &Message) -> bool {
    HTTP1_METHODS.contains(&&*message.method)
        && message.path.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Whether Envoy answers in gRPC's terms when it stops the request.
pub(super) fn is_grpc(message: &Message) -> bool {
    let kind = message.values("content-type").collect::<Vec<_>>().join(",");
    kind == "application/grpc" || kind.starts_with("application/grpc+")
}

/// The gRPC status that Envoy gives in place of an HTTP one.
pub(super) fn grpc_status(status: u16) -> u32 {
    match status {
        400 => 13,
        401 => 16,
        403 => 7,
        404 => 12,
        429 | 502..=504 => 14,
        _ => 2,
    }
}

impl Reader<'_> {
    /// Rewrites `message` as the proxy does, and gives the address that it takes for the client's.
    pub fn read(&self, protocol: Protocol, message: &mut Message) -> Result<IpAddr, Rejected> {
        decode(protocol, message)?;
        let path = normalize(&message.path, self.normalization, self.quirks);
        message.path = path.ok_or(Rejected(Some(400)))?.into();
        let remote = self.remote_address(message);
        self.stamp(message, remote);
        Ok(remote)
    }

    /// A sidecar believes the last forwarded address; a gateway counts its trusted proxies.
    fn remote_address(&self, message: &Message) -> IpAddr {
        let from_the_right = match self.role {
            Role::Gateway { trusted_proxies: 0 } => return self.source,
            Role::Gateway { trusted_proxies } => trusted_proxies as usize - 1,
            Role::Inbound | Role::Outbound => 0,
        };
        let forwarded = message.values("x-forwarded-for").next();
        let entry = forwarded.and_then(|list| list.rsplit(',').nth(from_the_right));
        entry.and_then(|entry| entry.trim().parse().ok()).unwrap_or(self.source)
    }

    /// The headers that the proxy adds, replaces or removes.
    fn stamp(&self, message: &mut Message, remote: IpAddr) {
        let scheme = if self.encrypted { "https" } else { "http" };
        message.remove("x-envoy-internal");
        if let Role::Gateway { trusted_proxies } = self.role {
            let source = self.source.to_string();
            let before = message.values("x-forwarded-for").filter(|list| !list.is_empty());
            let forwarded = before.chain([source.as_str()]).collect::<Vec<_>>().join(",");
            message.set("x-forwarded-for", &forwarded);
            message.set("x-envoy-external-address", &remote.to_string());
            message.set("x-request-id", REQUEST_ID);
            if trusted_proxies == 0 {
                message.set("x-forwarded-proto", scheme);
            }
        }
        message.add_if_absent("x-forwarded-proto", scheme);
        message.add_if_absent("x-request-id", REQUEST_ID);

        const CLIENT_CERT: &str = "x-forwarded-client-cert";
        if self.role != Role::Inbound || self.peers.is_none() {
            message.remove(CLIENT_CERT);
        }
        if let Some((peer, own)) = self.peers {
            let entry = format!("By=spiffe://{own};Hash=0;Subject=\"\";URI=spiffe://{peer}");
            let entries: Vec<_> = message.values(CLIENT_CERT).chain([entry.as_str()]).collect();
            message.set(CLIENT_CERT, &entries.join(","));
        }
    }
}

/// What the codec accepts, and how it stores the headers.
fn decode(protocol: Protocol, message: &mut Message) -> Result<(), Rejected> {
    let in_host =
        |byte: u8| byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:@[]%".contains(&byte);
    let in_value = |byte: u8| byte == b'\t' || !byte.is_ascii_control();
    let fields_valid = message.host.bytes().all(in_host)
        && message.headers.iter().all(|(_, value)| value.bytes().all(in_value));
    if protocol == Protocol::Http1 {
        if !valid_request_line(message) || !fields_valid {
            return Err(Rejected(Some(400)));
        }
        for (_, value) in &mut message.headers {
            if value.starts_with([' ', '\t']) || value.ends_with([' ', '\t']) {
                *value = value.trim_matches([' ', '\t']).into();
            }
        }
    } else if !fields_valid || message.path.bytes().any(|byte| byte <= b' ' || byte == 0x7f) {
        return Err(Rejected(None));
    }
    if message.headers.len() > 1 {
        for name in SINGLE_SLOT {
            join_repeats(message, name, ",");
        }
        if protocol != Protocol::Http1 {
            join_repeats(message, "cookie", "; ");
        }
    }
    Ok(())
}

fn join_repeats(message: &mut Message, name: &str, joint: &str) {
    if message.values(name).nth(1).is_some() {
        let joined = message.values(name).collect::<Vec<_>>().join(joint);
        message.set(name, &joined);
    }
}
