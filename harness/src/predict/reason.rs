//! Why a request is not allowed.

use super::jwt::TokenResult;
use crate::model::{Obstacle, RuleRef, Text, Verdict};

/// What ended a request, other than the answer of the application that it was meant for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// A DENY rule matched, or a CUSTOM one whose provider cannot be used.
    Rule(RuleRef),
    NoAllowMatched,
    /// Plaintext, under this policy that istiod makes of a STRICT PeerAuthentication for ztunnel.
    Unidentified(Text),
    Token(TokenResult),
    /// The provider of this CUSTOM rule denied the request, or was down.
    Authorizer(RuleRef),
    /// The caller's sidecar is REGISTRY_ONLY and does not know the destination.
    BlackHole,
    /// The request's `X-Forwarded-Proto` is empty, so Envoy looks for no route.
    EmptyScheme,
    /// The proxy has no routes for the request's Host.
    NoHost,
    /// None of the routes for the Host matches.
    NoRule,
    /// The proxy has no cluster for the route's destination.
    NoCluster(String),
    /// The proxy answers by itself.
    Answered(LocalReply),
    /// The route leads to a service that is outside the proxy's scope, or that has no workload in
    /// the case.
    NoEndpoint,
    /// The route leads to this workload instead of the probe's `to`.
    OtherWorkload(Text),
    /// Envoy's codec, or a check before the first filter, rejects the request.
    Malformed,
    /// Its path cannot be normalized.
    PathNormalization,
    /// An HTTP filter chain gets bytes that are not HTTP.
    NotHttp,
    /// An HTTP filter chain gets something else after a handshake that settled on HTTP/2.
    NotHttp2,
    /// An HTTP filter chain gets TLS that nothing has terminated.
    StillEncrypted,
    Tls(TlsFailure),
    /// The mesh allows it, and a NetworkPolicy does not.
    NetworkPolicy,
}

/// Why a proxy answers by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LocalReply {
    ToHttps,
    Redirect,
    DirectResponse,
    NoBackends,
    Preflight,
    Abort,
}

/// Why a connection gets no filter chain, or fails its handshake.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TlsFailure {
    PlaintextToStrict,
    PlaintextToGateway,
    PlaintextToApplication,
    /// istiod gives the gateway no listener on the port.
    NoListener,
    /// No server of the gateway has this SNI among its hosts.
    UnknownServerName(Text),
    /// A PERMISSIVE HTTP port gets TLS that is not Istio's.
    ForeignTls,
    /// A proxy starts TLS towards an HTTP chain that takes plaintext.
    TlsToPlaintext,
    /// The application finds a second handshake inside the first.
    EncryptedTwice,
    NoClientCert,
    ExpiredClientCert,
    UntrustedClientCert,
    ForeignTrustDomain(Text),
    /// The client is not among the gateway server's `subjectAltNames`.
    UnlistedClient,
    /// The proxy that connects does not accept the certificate of `server`.
    ServerCertRejected {
        client: Text,
        server: Text,
        by_caller: bool,
    },
}

impl Reason {
    pub(super) fn verdict(&self) -> Verdict {
        match self {
            Self::Rule(_) | Self::NoAllowMatched | Self::Unidentified(_) | Self::Authorizer(_) => {
                Verdict::Deny
            }
            Self::Token(_) => Verdict::BadToken,
            Self::EmptyScheme
            | Self::NoHost
            | Self::NoRule
            | Self::NoCluster(_)
            | Self::NoEndpoint
            | Self::OtherWorkload(_) => Verdict::NoRoute,
            Self::Answered(_) => Verdict::Answered,
            Self::Malformed
            | Self::PathNormalization
            | Self::NotHttp
            | Self::NotHttp2
            | Self::StillEncrypted => Verdict::BadRequest,
            Self::BlackHole | Self::Tls(_) | Self::NetworkPolicy => Verdict::Refused,
        }
    }

    /// `has_left` says whether the request got past the caller's sidecar.
    pub(super) fn obstacle(&self, has_left: bool) -> Option<Obstacle> {
        use TlsFailure::{
            EncryptedTwice, PlaintextToApplication, ServerCertRejected, TlsToPlaintext,
        };
        Some(match self {
            Self::OtherWorkload(_) => return None,
            Self::Malformed | Self::NotHttp | Self::NotHttp2 | Self::StillEncrypted => {
                Obstacle::Unparsable
            }
            Self::Tls(TlsToPlaintext | PlaintextToApplication | EncryptedTwice) => {
                Obstacle::TlsMismatch
            }
            Self::Tls(ServerCertRejected { by_caller: true, .. }) => Obstacle::CallerSidecar,
            _ if has_left => Obstacle::Configuration,
            _ => Obstacle::CallerSidecar,
        })
    }

    pub(super) fn rule(&self) -> Option<&RuleRef> {
        match self {
            Self::Rule(rule) | Self::Authorizer(rule) => Some(rule),
            _ => None,
        }
    }
}
