//! What a proxy does to an HTTP request before any filter sees it.

use std::net::IpAddr;

use super::codec::{self, Rejected, is_listed};
use super::path::normalize;
use super::versions::{BehaviourChange, EnvoyBehaviour};
use crate::input::objects::{ClientCertDetails, PathNormalization};
use crate::model::{HttpRequest, Identity, Protocol};

/// Names after `x-envoy-` of the headers that control Envoy. Every proxy removes them from a
/// request.
const CONTROL_HEADERS: &str = "expected-rq-timeout-ms force-trace hedge-on-per-try-timeout \
    internal ip-tags max-retries original-url retriable-header-names retriable-status-codes \
    retry-grpc-on retry-on upstream-alt-stat-name upstream-rq-per-try-timeout-ms \
    upstream-rq-timeout-alt-response upstream-rq-timeout-ms";
/// More such names, which only a gateway removes.
const EDGE_HEADERS: &str = "decorator-operation downstream-service-cluster \
    downstream-service-node original-host original-path";

/// The router consumes this header, so it never reaches a second proxy.
pub(super) const STREAM_DURATION: &str = "x-envoy-upstream-stream-duration-ms";

/// A placeholder for the random id that a proxy gives a request.
pub(super) const REQUEST_ID: &str = "00000000-0000-4000-8000-000000000000";

/// Likewise for the hash in `X-Forwarded-Client-Cert`.
pub(super) const CERT_HASH: &str = ";Hash=0;";

/// The settings of a proxy's HTTP connection manager.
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
    Inbound { client_cert: ClientCertDetails },
    Gateway { trusted_proxies: u32, client_cert: ClientCertDetails },
}

/// Whether Envoy answers with a gRPC status when it stops the request.
pub(super) fn is_grpc(request: &HttpRequest) -> bool {
    let kind = codec::joined(request, "content-type");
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

/// Envoy does not look for a route if `X-Forwarded-Proto` is empty.
pub(super) fn has_route(request: &HttpRequest) -> bool {
    request.values("x-forwarded-proto").all(|scheme| !scheme.is_empty())
}

impl ConnectionManager<'_> {
    /// Rewrites `request` as the proxy does, and returns the address that it takes for the
    /// client's.
    pub fn read(&self, protocol: Protocol, request: &mut HttpRequest) -> Result<IpAddr, Rejected> {
        codec::decode(protocol, request, self.behaviour)?;
        let path = normalize(&request.path, self.normalization, self.behaviour);
        request.path = path.ok_or(Rejected::PathNormalization)?.into();
        let remote = self.remote_address(request);
        request.headers.retain(|(name, value)| !self.removes(name, value));
        self.add_headers(request, remote);
        Ok(remote)
    }

    /// A sidecar takes the last address in X-Forwarded-For. A gateway takes the one that is
    /// `numTrustedProxies` from the end, or the connection's source if that is 0. See
    /// `buildSidecarInboundHTTPOpts` in istio/pilot/pkg/networking/core/listener_inbound.go, and
    /// `buildGatewayConnectionManager` in gateway.go there.
    fn remote_address(&self, request: &HttpRequest) -> IpAddr {
        let from_the_right = match self.role {
            ProxyRole::Gateway { trusted_proxies: 0, .. } => return self.source,
            ProxyRole::Gateway { trusted_proxies, .. } => trusted_proxies as usize - 1,
            ProxyRole::Inbound { .. } | ProxyRole::Outbound => 0,
        };
        let forwarded = request.values("x-forwarded-for").next();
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
    fn add_headers(&self, request: &mut HttpRequest, remote: IpAddr) {
        let scheme = if self.encrypted { "https" } else { "http" };
        if let ProxyRole::Gateway { trusted_proxies, .. } = self.role {
            request.add("x-forwarded-for", &self.source.to_string());
            request.set("x-forwarded-for", &codec::joined(request, "x-forwarded-for"));
            request.set("x-envoy-external-address", &remote.to_string());
            request.set("x-request-id", REQUEST_ID);
            if trusted_proxies == 0 {
                request.set("x-forwarded-proto", scheme);
            }
        }
        request.add_if_absent("x-forwarded-proto", scheme);
        request.add_if_absent("x-request-id", REQUEST_ID);
        self.forward_client_cert(request);
    }

    fn forward_client_cert(&self, request: &mut HttpRequest) {
        use ClientCertDetails::{
            AlwaysForwardOnly, AppendForward, ForwardOnly, Sanitize, SanitizeSet,
        };
        const CLIENT_CERT: &str = "x-forwarded-client-cert";
        let details = match self.role {
            ProxyRole::Outbound => Sanitize,
            ProxyRole::Inbound { client_cert } | ProxyRole::Gateway { client_cert, .. } => {
                client_cert
            }
        };
        let keeps_callers = match details {
            AlwaysForwardOnly => true,
            ForwardOnly | AppendForward => self.peers.is_some(),
            Sanitize | SanitizeSet => false,
        };
        if !keeps_callers {
            request.remove(CLIENT_CERT);
        }
        if let (Some((peer, own)), AppendForward | SanitizeSet) = (self.peers, details) {
            request.add(
                CLIENT_CERT,
                &format!("By=spiffe://{own}{CERT_HASH}Subject=\"\";URI=spiffe://{peer}"),
            );
            request.set(CLIENT_CERT, &codec::joined(request, CLIENT_CERT));
        }
    }
}

/// Whether Envoy keeps this Referer: a URL with neither a user nor a fragment, or a relative
/// reference.
fn is_referer(value: &str) -> bool {
    let in_url = value
        .split_once("://")
        .filter(|(scheme, _)| scheme.bytes().all(|byte| byte.is_ascii_alphabetic()));
    if let Some((_, rest)) = in_url {
        let host = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let fragment = rest.split_once('#').is_some_and(|(_, fragment)| !fragment.is_empty());
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-.:[]".contains(&byte);
        return !host.is_empty()
            && host.bytes().all(plain)
            && !fragment
            && rest.bytes().all(|byte| byte.is_ascii_graphic());
    }
    let in_reference = |byte: u8| byte.is_ascii_graphic() && !b"\"#<>[\\]^`{|}".contains(&byte);
    value.bytes().all(in_reference) && !value.split('/').next().unwrap_or_default().contains(':')
}
