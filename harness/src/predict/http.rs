//! What a proxy does to an HTTP request before any filter sees it.

use std::net::IpAddr;

use super::codec::{self, Rejected, is_listed};
use super::path::normalize;
use super::versions::{BehaviourChange, EnvoyBehaviour};
use crate::input::objects::PathNormalization;
use crate::model::{HttpRequest, Identity, Protocol};

/// After `x-envoy-`: headers that steer Envoy, which no proxy takes from a caller.
const CONTROL_HEADERS: &str = "expected-rq-timeout-ms force-trace hedge-on-per-try-timeout \
    internal ip-tags max-retries original-url retriable-header-names retriable-status-codes \
    retry-grpc-on retry-on upstream-alt-stat-name upstream-rq-per-try-timeout-ms \
    upstream-rq-timeout-alt-response upstream-rq-timeout-ms";
/// Those that only a gateway removes.
const EDGE_HEADERS: &str = "decorator-operation downstream-service-cluster \
    downstream-service-node original-host original-path";

/// The router reads it and takes it off, so it never reaches a second proxy.
pub(super) const STREAM_DURATION: &str = "x-envoy-upstream-stream-duration-ms";

/// Stands for the random id that a proxy gives a request.
const REQUEST_ID: &str = "00000000-0000-4000-8000-000000000000";

/// A proxy that reads HTTP.
pub(super) struct ConnectionManager<'a> {
    pub role: ProxyRole,
    pub normalization: PathNormalization,
    pub behaviour: EnvoyBehaviour,
    pub source: IpAddr,
    pub encrypted: bool,
    /// The caller's identity and the proxy's own, after a handshake with a client certificate.
    pub peers: Option<(&'a Identity, &'a Identity)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ProxyRole {
    Outbound,
    Inbound,
    Gateway { trusted_proxies: u32 },
}

/// Whether Envoy answers in gRPC's terms when it stops the request.
pub(super) fn is_grpc(message: &HttpRequest) -> bool {
    let kind = codec::joined(message, "content-type");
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

/// Envoy looks for no route when the scheme that it was told is empty.
pub(super) fn has_route(message: &HttpRequest) -> bool {
    message.values("x-forwarded-proto").all(|scheme| !scheme.is_empty())
}

impl ConnectionManager<'_> {
    /// Rewrites `message` as the proxy does, and gives the address that it takes for the client's.
    pub fn read(&self, protocol: Protocol, message: &mut HttpRequest) -> Result<IpAddr, Rejected> {
        codec::decode(protocol, message, self.behaviour)?;
        let path = normalize(&message.path, self.normalization, self.behaviour);
        message.path = path.ok_or(Rejected::Understood)?.into();
        let remote = self.remote_address(message);
        message.headers.retain(|(name, value)| !self.removes(name, value));
        self.stamp(message, remote);
        Ok(remote)
    }

    /// A sidecar believes the last forwarded address; a gateway counts its trusted proxies.
    fn remote_address(&self, message: &HttpRequest) -> IpAddr {
        let from_the_right = match self.role {
            ProxyRole::Gateway { trusted_proxies: 0 } => return self.source,
            ProxyRole::Gateway { trusted_proxies } => trusted_proxies as usize - 1,
            ProxyRole::Inbound | ProxyRole::Outbound => 0,
        };
        let forwarded = message.values("x-forwarded-for").next();
        let entry = forwarded.and_then(|list| list.rsplit(',').nth(from_the_right));
        entry.and_then(|entry| entry.trim().parse().ok()).unwrap_or(self.source)
    }

    fn removes(&self, name: &str, value: &str) -> bool {
        match name.strip_prefix("x-envoy-") {
            None => name == "referer" && !is_referer(value),
            Some(_) if name == STREAM_DURATION => {
                self.behaviour.has(BehaviourChange::StreamDurationHeader)
            }
            Some(name) => {
                is_listed(CONTROL_HEADERS, name)
                    || matches!(self.role, ProxyRole::Gateway { .. })
                        && is_listed(EDGE_HEADERS, name)
            }
        }
    }

    /// The headers that the proxy adds or replaces.
    fn stamp(&self, message: &mut HttpRequest, remote: IpAddr) {
        let scheme = if self.encrypted { "https" } else { "http" };
        if let ProxyRole::Gateway { trusted_proxies } = self.role {
            message.add("x-forwarded-for", &self.source.to_string());
            message.set("x-forwarded-for", &codec::joined(message, "x-forwarded-for"));
            message.set("x-envoy-external-address", &remote.to_string());
            message.set("x-request-id", REQUEST_ID);
            if trusted_proxies == 0 {
                message.set("x-forwarded-proto", scheme);
            }
        }
        message.add_if_absent("x-forwarded-proto", scheme);
        message.add_if_absent("x-request-id", REQUEST_ID);

        const CLIENT_CERT: &str = "x-forwarded-client-cert";
        if self.role != ProxyRole::Inbound || self.peers.is_none() {
            message.remove(CLIENT_CERT);
        }
        if let Some((peer, own)) = self.peers {
            message.add(
                CLIENT_CERT,
                &format!("By=spiffe://{own};Hash=0;Subject=\"\";URI=spiffe://{peer}"),
            );
            message.set(CLIENT_CERT, &codec::joined(message, CLIENT_CERT));
        }
    }
}

/// A URL with neither a user nor a fragment, or a relative reference.
fn is_referer(value: &str) -> bool {
    let in_url = value
        .split_once("://")
        .filter(|(scheme, _)| scheme.bytes().all(|it| it.is_ascii_alphabetic()));
    if let Some((_, rest)) = in_url {
        let host = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let fragment = rest.split_once('#').is_some_and(|(_, fragment)| !fragment.is_empty());
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-.:[]".contains(&byte);
        return !host.is_empty()
            && host.bytes().all(plain)
            && !fragment
            && rest.bytes().all(|it| it.is_ascii_graphic());
    }
    let in_reference = |byte: u8| byte.is_ascii_graphic() && !b"\"#<>[\\]^`{|}".contains(&byte);
    value.bytes().all(in_reference) && !value.split('/').next().unwrap_or_default().contains(':')
}
