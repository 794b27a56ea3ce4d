//! Whether a connection is accepted, on which kind of chain, and under which identity.

use crate::input::objects::{MtlsMode, PortProtocol, ServerTls};
use crate::mesh::{AppTls, Dial, Front, Mesh, Stop};
use crate::model::{Cert, Credential, Identity, Text};

/// One layer of TLS around what a connection carries.
#[derive(Clone)]
pub(super) struct Tls<'r> {
    pub sni: &'r str,
    credential: Option<&'r Credential>,
    offer: Offer,
    trusts: Trusts<'r>,
    /// The proxy that started it, which is the one to refuse a wrong server.
    client: Option<Text>,
}

/// What the ALPN list tells a sidecar.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Offer {
    MeshHttp,
    MeshTcp,
    Other,
}

#[derive(Clone, Copy)]
enum Trusts<'r> {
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
pub(super) struct Chain {
    pub reads_http: bool,
    /// Whether it takes off the outermost layer of TLS.
    pub terminates: bool,
    pub sees_sni: bool,
}

impl<'r> Tls<'r> {
    pub fn of_application(tls: &'r AppTls) -> Self {
        let credential = tls.credential.as_ref();
        Self {
            sni: &tls.sni,
            credential,
            offer: Offer::Other,
            trusts: Trusts::Anyone,
            client: None,
        }
    }

    pub fn of_proxy(dial: &'r Dial, name: &Text, reads_http: bool) -> Option<Self> {
        let (sni, credential, offer, trusts) = match dial {
            Dial::Plain => return None,
            Dial::Mesh { credential, sni, accepts } => {
                let offer = if reads_http { Offer::MeshHttp } else { Offer::MeshTcp };
                (&**sni, credential, offer, Trusts::Mesh(accepts))
            }
            Dial::Tls { credential, sni } => {
                (sni.as_deref().unwrap_or_default(), credential, Offer::Other, Trusts::PublicRoots)
            }
        };
        let (credential, client) = (credential.as_ref(), Some(name.clone()));
        Some(Self { sni, credential, offer, trusts, client })
    }

    /// `server` is the identity in the server's certificate; none for a public one.
    pub fn check_server(&self, server: Option<&Identity>) -> Result<(), Refusal> {
        let trusted = match (self.trusts, server) {
            (Trusts::Anyone, _) | (Trusts::PublicRoots, None) => true,
            (Trusts::Mesh(names), Some(server)) => names.is_empty() || is_among(server, names),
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
    stop: &Stop,
    tls: Option<&Tls>,
    http: impl Fn() -> bool,
) -> Result<Chain, Refusal> {
    let chain = |reads_http, terminates| Chain { reads_http, terminates, sees_sni: true };
    let blind = |reads_http| Chain { reads_http, terminates: false, sees_sni: false };
    match &stop.front {
        Front::Bare { .. } => Ok(blind(false)),
        Front::Gateway(server) => match server.tls {
            None => Ok(blind(server.reads_http)),
            Some(_) if !server.serves(tls.map_or("", |tls| tls.sni)) => Err(Refusal::Server),
            Some(ServerTls::Passthrough) => Ok(chain(false, false)),
            Some(_) => Ok(chain(server.reads_http, true)),
        },
        Front::Sidecar { mode, protocol, .. } => {
            let sniffed =
                |is_http| protocol.is_http() || *protocol == PortProtocol::Auto && is_http;
            match (mode, tls.map(|tls| tls.offer)) {
                (MtlsMode::Strict, None) => Err(Refusal::Server),
                (MtlsMode::Disable, _) | (_, None) => Ok(blind(sniffed(tls.is_none() && http()))),
                // The application's own TLS passes through, where there is a TCP chain for it.
                (MtlsMode::Permissive, Some(Offer::Other)) if protocol.is_http() => {
                    Err(Refusal::Server)
                }
                (MtlsMode::Permissive, Some(Offer::Other)) => Ok(chain(false, false)),
                (_, Some(offer)) => Ok(chain(sniffed(offer == Offer::MeshHttp), true)),
            }
        }
    }
}

/// Whether a plaintext connection that closes without a byte reaches network filters. Where an
/// inspector waits for bytes, no chain is ever chosen.
pub(super) fn judges_silence(stop: &Stop) -> bool {
    match &stop.front {
        Front::Bare { .. } => false,
        Front::Gateway(server) => server.tls.is_none() && !server.reads_http,
        Front::Sidecar { mode, protocol, .. } => {
            *mode == MtlsMode::Disable && !protocol.is_http() && *protocol != PortProtocol::Auto
        }
    }
}

/// The caller's identity after a handshake that the proxy at `stop` terminates.
pub(super) fn shake_hands<'r>(
    mesh: &Mesh,
    stop: &Stop,
    tls: Option<&Tls<'r>>,
) -> Result<Option<&'r Identity>, Refusal> {
    let tls = tls.ok_or(Refusal::Server)?;
    let workload = &mesh[stop.workload];
    let server = match &stop.front {
        Front::Gateway(server) => Some(server),
        _ => None,
    };
    let mode = server.and_then(|server| server.tls).unwrap_or(ServerTls::IstioMutual);
    let own = workload.impostor.as_ref().unwrap_or(&workload.identity);
    tls.check_server((mode == ServerTls::IstioMutual).then_some(own))?;

    let caller = match (mode, tls.credential) {
        (ServerTls::Simple, _) | (ServerTls::OptionalMutual, None) => return Ok(None),
        (_, Some(Credential { identity, state: Cert::Valid })) => identity,
        _ => return Err(Refusal::Server),
    };
    // Only a sidecar checks the trust domain; a gateway has its own list of names, or none.
    let accepted = match server.map(|server| &server.subject_alt_names) {
        Some(names) => names.is_empty() || is_among(caller, names),
        None => mesh.trusted_domains().any(|domain| **domain == *caller.trust_domain),
    };
    if accepted { Ok(Some(caller)) } else { Err(Refusal::Server) }
}
