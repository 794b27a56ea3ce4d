//! Whether a connection is accepted, on which kind of chain, and under which identity.

use crate::input::objects::{MtlsMode, PortProtocol, ServerTls};
use crate::mesh::{AppTls, Endpoint, InboundListener, Mesh, UpstreamTls};
use crate::model::{CertState, ClientCert, Identity, Text};

/// One layer of TLS around what a connection carries.
#[derive(Clone)]
pub(super) struct Tls<'r> {
    pub sni: &'r str,
    client_cert: Option<&'r ClientCert>,
    offer: Alpn,
    trusts: ValidationContext<'r>,
    /// The proxy that started it, which is the one to refuse a wrong server.
    client: Option<Text>,
}

/// What the ALPN list tells a sidecar.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Alpn {
    MeshHttp,
    MeshTcp,
    Other,
}

#[derive(Clone, Copy)]
enum ValidationContext<'r> {
    Anyone,
    PublicRoots,
    /// The mesh's root, and one of these names if there are any.
    Mesh(&'r [String]),
}

/// Which end gave up on a connection.
pub(super) enum Refusal {
    Client(Option<Text>),
    Server,
}

/// The chain that a connection lands on.
pub(super) struct ChainMatch {
    pub reads_http: bool,
    /// Whether it takes off the outermost layer of TLS.
    pub terminates: bool,
    pub sees_sni: bool,
}

impl<'r> Tls<'r> {
    pub fn of_application(tls: &'r AppTls) -> Self {
        let client_cert = tls.client_cert.as_ref();
        Self {
            sni: &tls.sni,
            client_cert,
            offer: Alpn::Other,
            trusts: ValidationContext::Anyone,
            client: None,
        }
    }

    pub fn of_proxy(dial: &'r UpstreamTls, name: &Text, reads_http: bool) -> Option<Self> {
        let (sni, client_cert, offer, trusts) = match dial {
            UpstreamTls::Plain => return None,
            UpstreamTls::Mesh { client_cert, sni, accepts } => {
                let offer = if reads_http { Alpn::MeshHttp } else { Alpn::MeshTcp };
                (&**sni, client_cert, offer, ValidationContext::Mesh(accepts))
            }
            UpstreamTls::Tls { client_cert, sni } => (
                sni.as_deref().unwrap_or_default(),
                client_cert,
                Alpn::Other,
                ValidationContext::PublicRoots,
            ),
        };
        let (client_cert, client) = (client_cert.as_ref(), Some(name.clone()));
        Some(Self { sni, client_cert, offer, trusts, client })
    }

    /// `server` is the identity in the server's certificate; none for a public one.
    pub fn check_server(&self, server: Option<&Identity>) -> Result<(), Refusal> {
        let trusted = match (self.trusts, server) {
            (ValidationContext::Anyone, _) | (ValidationContext::PublicRoots, None) => true,
            (ValidationContext::Mesh(names), Some(server)) => {
                names.is_empty() || is_among(server, names)
            }
            _ => false,
        };
        if trusted { Ok(()) } else { Err(Refusal::Client(self.client.clone())) }
    }
}

fn is_among(identity: &Identity, names: &[String]) -> bool {
    names.contains(&format!("spiffe://{identity}"))
}

/// The chain for a connection whose first bytes are `tls`, or else HTTP or not.
pub(super) fn choose_chain(
    stop: &Endpoint,
    tls: Option<&Tls>,
    http: impl Fn() -> bool,
) -> Result<ChainMatch, Refusal> {
    let chain = |reads_http, terminates| ChainMatch { reads_http, terminates, sees_sni: true };
    let blind = |reads_http| ChainMatch { reads_http, terminates: false, sees_sni: false };
    match &stop.front {
        InboundListener::Bare { .. } => Ok(blind(false)),
        InboundListener::Gateway(server) => match server.tls {
            None => Ok(blind(server.reads_http)),
            Some(_) if !server.serves(tls.map_or("", |tls| tls.sni)) => Err(Refusal::Server),
            Some(ServerTls::Passthrough) => Ok(chain(false, false)),
            Some(_) => Ok(chain(server.reads_http, true)),
        },
        InboundListener::Sidecar { mode, protocol, .. } => {
            let sniffed =
                |is_http| protocol.is_http() || *protocol == PortProtocol::Auto && is_http;
            match (mode, tls.map(|tls| tls.offer)) {
                (MtlsMode::Strict, None) => Err(Refusal::Server),
                (MtlsMode::Disable, _) | (_, None) => Ok(blind(sniffed(tls.is_none() && http()))),
                // The application's own TLS passes through, where there is a TCP chain for it.
                (MtlsMode::Permissive, Some(Alpn::Other)) if protocol.is_http() => {
                    Err(Refusal::Server)
                }
                (MtlsMode::Permissive, Some(Alpn::Other)) => Ok(chain(false, false)),
                (_, Some(offer)) => Ok(chain(sniffed(offer == Alpn::MeshHttp), true)),
            }
        }
    }
}

/// Whether a plaintext connection that closes without a byte reaches network filters. Where an
/// inspector waits for bytes, no chain is ever chosen.
pub(super) fn judges_silence(stop: &Endpoint) -> bool {
    match &stop.front {
        InboundListener::Bare { .. } => false,
        InboundListener::Gateway(server) => server.tls.is_none() && !server.reads_http,
        InboundListener::Sidecar { mode, protocol, .. } => {
            *mode == MtlsMode::Disable && !protocol.is_http() && *protocol != PortProtocol::Auto
        }
    }
}

/// The caller's identity after a handshake that the proxy at `stop` terminates.
pub(super) fn shake_hands<'r>(
    mesh: &Mesh,
    stop: &Endpoint,
    tls: Option<&Tls<'r>>,
) -> Result<Option<&'r Identity>, Refusal> {
    let tls = tls.ok_or(Refusal::Server)?;
    let workload = &mesh[stop.workload];
    let server = match &stop.front {
        InboundListener::Gateway(server) => Some(server),
        _ => None,
    };
    let mode = server.and_then(|server| server.tls).unwrap_or(ServerTls::IstioMutual);
    let own = workload.impostor.as_ref().unwrap_or(&workload.identity);
    tls.check_server((mode == ServerTls::IstioMutual).then_some(own))?;

    let caller = match (mode, tls.client_cert) {
        (ServerTls::Simple, _) | (ServerTls::OptionalMutual, None) => return Ok(None),
        (_, Some(ClientCert { identity, state: CertState::Valid })) => identity,
        _ => return Err(Refusal::Server),
    };
    // Only a sidecar checks the trust domain; a gateway has its own list of names, or none.
    let accepted = match server.map(|server| &server.subject_alt_names) {
        Some(names) => names.is_empty() || is_among(caller, names),
        None => mesh.trusted_domains().any(|domain| **domain == *caller.trust_domain),
    };
    if accepted { Ok(Some(caller)) } else { Err(Refusal::Server) }
}
