//! Whether a connection is accepted, on which kind of filter chain, and under which identity.

use super::outbound::{AcceptedServers, Endpoint, InboundListener, UpstreamTls, is_among};
use super::reason::TlsFailure;
use super::{IstioBehaviour, IstioChange};
use crate::input::objects::{MtlsMode, PortProtocol, ServerTls};
use crate::mesh::{Mesh, Server};
use crate::model::{ApplicationTls, CertState, ClientCert, Identity, Protocol, Text};

/// One layer of TLS around what a connection carries.
pub(super) struct Tls {
    pub sni: Text,
    client_cert: Option<ClientCert>,
    alpn: Alpn,
    /// Whether it makes a server expect HTTP/2, whatever it carries.
    pub offers_http2: bool,
    /// Whether its ALPN is `http/1.1` alone, which a waypoint takes for plain HTTP.
    offers_only_http1: bool,
    validation: ValidationContext,
    /// Whether it starts in the caller's pod.
    is_callers: bool,
}

/// What the client's ALPN list tells a sidecar.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Alpn {
    IstioHttp,
    IstioTcp,
    Other,
}

/// Which servers a client accepts. `client` is the proxy that checks.
enum ValidationContext {
    /// A calling application checks nothing.
    None,
    PublicRoots {
        client: Text,
    },
    MeshRoot {
        client: Text,
        servers: AcceptedServers,
    },
}

/// The filter chain that a connection lands on.
#[derive(Clone, Copy)]
pub(super) struct ChainMatch<'m> {
    pub reads_http: bool,
    /// Whether it terminates the outermost layer of TLS.
    pub terminates: bool,
    pub sees_sni: bool,
    /// On a gateway.
    pub server: Option<&'m Server>,
}

impl Tls {
    pub fn of_application(tls: &ApplicationTls, protocol: Protocol) -> Self {
        let ApplicationTls { sni, client_cert } = tls.clone();
        Self {
            sni,
            client_cert,
            alpn: Alpn::Other,
            offers_http2: false,
            offers_only_http1: protocol == Protocol::Http1,
            validation: ValidationContext::None,
            is_callers: true,
        }
    }

    pub fn of_proxy(
        tls: UpstreamTls,
        (name, is_callers): (&Text, bool),
        reads_http: bool,
        offers_http2: bool,
    ) -> Self {
        let (UpstreamTls { sni, client_cert, istio_servers }, client) = (tls, name.clone());
        let (alpn, validation) = match istio_servers {
            None => (Alpn::Other, ValidationContext::PublicRoots { client }),
            Some(servers) => (
                if reads_http { Alpn::IstioHttp } else { Alpn::IstioTcp },
                ValidationContext::MeshRoot { client, servers },
            ),
        };
        Self {
            sni,
            client_cert,
            alpn,
            offers_http2,
            offers_only_http1: false,
            validation,
            is_callers,
        }
    }

    pub fn is_istio(&self) -> bool {
        self.alpn != Alpn::Other
    }

    pub fn is_applications(&self) -> bool {
        matches!(self.validation, ValidationContext::None)
    }

    /// Checks the server's certificate: its workload's SPIFFE one if `is_spiffe`, or else a public
    /// one.
    pub fn check_server(&self, server: &Endpoint, is_spiffe: bool) -> Result<(), TlsFailure> {
        let (client, accepted) = match &self.validation {
            ValidationContext::None => return Ok(()),
            ValidationContext::PublicRoots { client } => (client, !is_spiffe),
            ValidationContext::MeshRoot { client, servers } => {
                let pod = server.workload;
                (client, is_spiffe && servers.has(pod.impostor.as_ref().unwrap_or(&pod.identity)))
            }
        };
        if accepted {
            return Ok(());
        }
        let (client, server) = (client.clone(), server.workload.short_name.clone());
        Err(TlsFailure::ServerCertRejected { client, server, by_caller: self.is_callers })
    }
}

/// The filter chain for a connection whose outermost layer is `tls`, or that is plaintext.
///
/// On a sidecar, STRICT takes only TLS and terminates it, and DISABLE terminates nothing.
/// PERMISSIVE takes plaintext, terminates TLS that has Istio's ALPN, and passes other TLS through
/// unless the port is HTTP. See `getFilterChainMatchOptions` in
/// istio/pilot/pkg/networking/core/filterchain_options.go.
pub(super) fn choose_chain<'m>(
    endpoint: &Endpoint<'m>,
    tls: Option<&Tls>,
    looks_like_http: impl Fn() -> bool,
) -> Result<ChainMatch<'m>, TlsFailure> {
    let chain = |reads_http, terminates| ChainMatch {
        reads_http,
        terminates,
        sees_sni: true,
        server: None,
    };
    let uninspected = |reads_http| ChainMatch { sees_sni: false, ..chain(reads_http, false) };
    match endpoint.listener {
        InboundListener::Application { .. } | InboundListener::Ztunnel => Ok(uninspected(false)),
        InboundListener::Waypoint { service, sees_sni } => {
            let protocol = service.map_or(PortProtocol::Auto, |service| service.protocol);
            let is_sniffed = protocol == PortProtocol::Auto
                && tls.map_or_else(looks_like_http, |tls| sees_sni && tls.offers_only_http1);
            Ok(ChainMatch { sees_sni, ..chain(protocol.is_http() || is_sniffed, false) })
        }
        InboundListener::Gateway(port) if port.servers.is_empty() => Err(TlsFailure::NoListener),
        InboundListener::Gateway(port) => {
            let sni = tls.map_or("", |tls| &tls.sni);
            let unknown = || match tls {
                Some(_) => TlsFailure::UnknownServerName(sni.into()),
                None => TlsFailure::PlaintextToGateway,
            };
            let server = port.server_for(sni).ok_or_else(unknown)?;
            let chain = match server.tls {
                None => uninspected(server.reads_http),
                Some(_) if !server.serves(sni) => return Err(unknown()),
                Some(ServerTls::Passthrough) => chain(false, false),
                Some(_) => chain(server.reads_http, true),
            };
            Ok(ChainMatch { server: Some(server), ..chain })
        }
        InboundListener::Sidecar { mode, protocol, .. } => {
            let reads = |is_http| protocol.is_http() || protocol == PortProtocol::Auto && is_http;
            match (mode, tls.map(|tls| tls.alpn)) {
                (MtlsMode::Strict, None) => Err(TlsFailure::PlaintextToStrict),
                (MtlsMode::Disable, _) | (_, None) => {
                    Ok(uninspected(reads(tls.is_none() && looks_like_http())))
                }
                // The application's own TLS passes through, where there is a TCP chain for it.
                (MtlsMode::Permissive, Some(Alpn::Other)) if protocol.is_http() => {
                    Err(TlsFailure::ForeignTls)
                }
                (MtlsMode::Permissive, Some(Alpn::Other)) => Ok(chain(false, false)),
                (_, Some(alpn)) => Ok(chain(reads(alpn == Alpn::IstioHttp), true)),
            }
        }
    }
}

/// Whether a plaintext connection that closes without a byte reaches network filters. Where an
/// inspector waits for bytes, no chain is ever chosen.
pub(super) fn filters_empty_connections(endpoint: &Endpoint) -> bool {
    match endpoint.listener {
        _ if endpoint.is_tunnelled => false,
        InboundListener::Application { .. }
        | InboundListener::Ztunnel
        | InboundListener::Waypoint { .. } => false,
        InboundListener::Gateway(port) => {
            port.servers.iter().all(|server| server.tls.is_none() && !server.reads_http)
        }
        InboundListener::Sidecar { mode, protocol, .. } => {
            mode == MtlsMode::Disable && !protocol.is_http() && protocol != PortProtocol::Auto
        }
    }
}

/// The identity of a tunnel's client. ztunnel knows no trust domain but its own.
pub(super) fn tunnel_handshake(
    mesh: &Mesh,
    endpoint: &Endpoint,
    cert: Option<ClientCert>,
) -> Result<Identity, TlsFailure> {
    let caller = verified(cert.ok_or(TlsFailure::NoClientCert)?)?;
    let is_trusted = match endpoint.listener {
        InboundListener::Ztunnel => caller.trust_domain == endpoint.workload.identity.trust_domain,
        _ => mesh.trusts(&caller),
    };
    if is_trusted { Ok(caller) } else { Err(TlsFailure::ForeignTrustDomain(caller.trust_domain)) }
}

fn verified(ClientCert { identity, state }: ClientCert) -> Result<Identity, TlsFailure> {
    match state {
        CertState::Valid => Ok(identity),
        CertState::Expired => Err(TlsFailure::ExpiredClientCert),
        CertState::Untrusted | CertState::None => Err(TlsFailure::UntrustedClientCert),
    }
}

/// The caller's identity after a handshake that the endpoint's proxy terminates.
pub(super) fn handshake(
    mesh: &Mesh,
    endpoint: &Endpoint,
    server: Option<&Server>,
    tls: Option<Tls>,
    istio: IstioBehaviour,
) -> Result<Option<Identity>, TlsFailure> {
    let tls = tls.ok_or(TlsFailure::PlaintextToGateway)?;
    let mode = server.and_then(|server| server.tls).unwrap_or(ServerTls::IstioMutual);
    tls.check_server(endpoint, mode == ServerTls::IstioMutual)?;

    // Envoy then reads the identity from a certificate that it could not verify.
    if server.is_some_and(|server| server.has_insecure_fallback)
        && istio.has(IstioChange::InsecureFallback)
    {
        return Ok(tls.client_cert.map(|cert| cert.identity));
    }
    // Envoy demands a certificate wherever it has names to check.
    let names_clients = server.is_some_and(|server| !server.subject_alt_names.is_empty());
    let caller = match (mode, tls.client_cert) {
        (ServerTls::Simple, _) => return Ok(None),
        (ServerTls::OptionalMutual, None) if !names_clients => return Ok(None),
        (_, None) => return Err(TlsFailure::NoClientCert),
        (_, Some(cert))
            if server.is_some_and(|server| server.skips_verification)
                && mode != ServerTls::IstioMutual
                && istio.has(IstioChange::ServerSkipsVerification) =>
        {
            return Ok(Some(cert.identity));
        }
        (_, Some(cert)) => verified(cert)?,
    };
    // A sidecar accepts any client of a trusted trust domain: see `BuildInboundTLS` in
    // istio/pilot/pkg/security/authn/utils/utils.go. A gateway checks only its server's
    // `subjectAltNames`, if it has any.
    match server.map(|server| &server.subject_alt_names) {
        Some(names) if !names.is_empty() && !is_among(&caller, names) => {
            Err(TlsFailure::UnlistedClient)
        }
        None if !mesh.trusts(&caller) => Err(TlsFailure::ForeignTrustDomain(caller.trust_domain)),
        _ => Ok(Some(caller)),
    }
}
