//! Describes a connection, and why a request ended outside the authorization filters.

use crate::predict::{Connection, LocalReply, ProxyTls, Reason, Sender, TlsFailure};

pub(super) fn describe(connection: &Connection) -> String {
    let layers = match (connection.proxy_tls, connection.application_tls) {
        (Some(ProxyTls::Istio), false) => "Istio mTLS",
        (Some(ProxyTls::Istio), true) => "the application's TLS inside Istio mTLS",
        (Some(ProxyTls::Ordinary), false) => "ordinary TLS",
        (Some(ProxyTls::Ordinary), true) => "the application's TLS inside ordinary TLS",
        (None, true) => "the application's own TLS",
        (None, false) => "plaintext",
    };
    let sender = match connection.sender {
        Sender::Application => "a caller with no sidecar",
        Sender::Sidecar { knows_service: true } => "the caller's sidecar",
        Sender::Sidecar { knows_service: false } => {
            "the caller's sidecar, which has no Service for this address or Host"
        }
        Sender::Gateway => "the gateway",
        Sender::Ztunnel => "the caller's ztunnel",
        Sender::Waypoint => "the waypoint",
    };
    match (connection.is_tunnelled, layers) {
        (false, _) => format!("{layers} from {sender}"),
        (true, "plaintext") => format!("an HBONE tunnel from {sender}"),
        (true, _) => format!("{layers}, inside an HBONE tunnel from {sender}"),
    }
}

/// `None` if a filter stopped the request, because that filter's step describes it.
pub(super) fn why_stopped(reason: &Reason) -> Option<String> {
    let words = match reason {
        Reason::NetworkPolicy => "a NetworkPolicy refuses the connection",
        Reason::Rule(_) | Reason::NoAllowMatched | Reason::Token(_) | Reason::Authorizer(_) => {
            return None;
        }
        Reason::Unidentified(policy) => {
            &format!("the port is STRICT, so ztunnel denies plaintext by the policy {policy}")
        }
        Reason::BlackHole => "the sidecar is REGISTRY_ONLY, and does not know this destination",
        Reason::EmptyScheme => "Envoy finds no route, because `X-Forwarded-Proto` is empty",
        Reason::NoHost => "there are no routes for the request's host",
        Reason::NoRule => "none of the routes for the request's host matches",
        Reason::NoCluster(name) => &format!(
            "the route leads to {name}, which does not exist, or which this proxy may not use"
        ),
        Reason::Answered(LocalReply::ToHttps) => "the server has `httpsRedirect`",
        Reason::Answered(LocalReply::Redirect) => "the route redirects",
        Reason::Answered(LocalReply::DirectResponse) => "the route has a response of its own",
        Reason::Answered(LocalReply::NoBackends) => "the route has no `backendRefs`",
        Reason::Answered(LocalReply::Preflight) => "the route's CORS policy answers the preflight",
        Reason::Answered(LocalReply::Abort) => "the route's `fault` aborts every request",
        Reason::NoEndpoint => {
            "the route leads to a service that is not exported to this proxy, or has no workload behind it"
        }
        Reason::OtherWorkload(name) => &format!("the request is routed to {name}"),
        Reason::Malformed => {
            "Envoy rejects the request's method, path, host or headers before any filter runs"
        }
        Reason::PathNormalization => "path normalization rejects the path before any filter runs",
        Reason::NotHttp => "the proxy reads this port as HTTP, and what arrives is not HTTP",
        Reason::NotHttp2 => {
            "the port is declared as HTTP/2, so the TCP proxy before it offers `h2`, but HTTP/1 arrives"
        }
        Reason::StillEncrypted => {
            "the proxy reads this port as HTTP, and receives TLS that it does not terminate"
        }
        Reason::Tls(failure) => &why_refused(failure),
    };
    Some(words.into())
}

fn why_refused(failure: &TlsFailure) -> String {
    let words = match failure {
        TlsFailure::PlaintextToStrict => "the port is STRICT, and the connection is plaintext",
        TlsFailure::NoListener => "istiod gives the gateway no listener on this port",
        TlsFailure::PlaintextToGateway => "the server wants TLS, and the connection is plaintext",
        TlsFailure::PlaintextToApplication => "the application wants TLS, and gets plaintext",
        TlsFailure::UnknownServerName(sni) => {
            &format!("no server on this port has the server name `{sni}` among its hosts")
        }
        TlsFailure::ForeignTls => "an HTTP port has no filter chain for TLS other than Istio's",
        TlsFailure::TlsToPlaintext => {
            "the port takes plaintext, and a proxy connects to it with TLS"
        }
        TlsFailure::EncryptedTwice => "the application receives TLS that it cannot terminate",
        TlsFailure::NoClientCert => "the server wants a client certificate, and gets none",
        TlsFailure::ExpiredClientCert => "the caller's certificate has expired",
        TlsFailure::UntrustedClientCert => {
            "the caller's certificate comes from a CA that the mesh does not trust"
        }
        TlsFailure::ForeignTrustDomain(domain) => {
            &format!("the trust domain `{domain}` is not accepted")
        }
        TlsFailure::UnlistedClient => "the caller is not among the server's `subjectAltNames`",
        TlsFailure::ServerCertRejected { server, .. } => {
            &format!("the proxy does not accept the certificate of {server}")
        }
    };
    words.into()
}
