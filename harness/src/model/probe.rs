//! One request to send, with its defaults filled in and without its expectation.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use super::{
    AuthorizerReply, Branch, CertState, ClientCert, Identity, JwtLocation, Pick, Text, Token,
    preferred,
};

/// The address of a caller that states none.
pub(crate) const DEFAULT_CALLER_IP: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 10));

/// A workload's position in its mesh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct WorkloadId(pub usize);

super::keywords! {
    /// What the calling application speaks.
    Protocol {
        Http1 = "http1",
        Http2 = "http2",
        Grpc = "grpc",
        Tcp = "tcp",
        Tls = "tls",
    }
}

impl Protocol {
    pub fn is_http(self) -> bool {
        matches!(self, Self::Http1 | Self::Http2 | Self::Grpc)
    }
}

/// Who sends a probe.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Caller {
    /// As a case file would write it.
    pub name: Text,
    /// Absent for a caller with no sidecar.
    pub identity: Option<Identity>,
    pub workload: Option<WorkloadId>,
}

/// A port of a workload.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    /// `WORKLOAD:PORT`, as a case file would write it.
    pub name: Text,
    pub workload: WorkloadId,
    /// A Service port, or a container port for a `direct` probe.
    pub port: u16,
    pub kind: TargetKind,
}

/// Whose application a request is meant for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TargetKind {
    /// The workload's own or, if that is a gateway, any that its routes lead to.
    Workload,
    /// That of any of the workloads behind a Service. The target's workload is the first.
    Service { host: Text, port: u16, workloads: Arc<[WorkloadId]> },
    /// `to` is left out. The target's workload and port are those of `via`.
    Anywhere,
}

impl Target {
    pub fn workloads(&self) -> &[WorkloadId] {
        match &self.kind {
            TargetKind::Service { workloads, .. } => workloads,
            TargetKind::Workload | TargetKind::Anywhere => std::slice::from_ref(&self.workload),
        }
    }
}

/// Header names in lower case with their values, in sending order. A name may repeat.
pub(crate) type Headers = Arc<[(Text, Text)]>;

/// One cell of a request matrix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Probe {
    pub from: Arc<Caller>,
    pub to: Target,
    pub via: Option<Target>,
    pub direct: bool,
    pub protocol: Protocol,
    /// `method`, `path`, `host`, `headers` and `token` are sent only when the protocol is HTTP.
    pub method: Text,
    pub path: Text,
    pub host: Text,
    pub headers: Headers,
    pub token: Option<Arc<Token>>,
    pub ip: IpAddr,
    pub sni: Text,
    pub cert: CertState,
    pub authorizer: AuthorizerReply,
    /// Without one, each draw goes towards `to` if it can, and else to the first candidate.
    pub branch: Option<Arc<Branch>>,
    /// If set, the answer says what the application received, with these of its headers.
    pub watched: Option<Arc<[Text]>>,
    /// Follows from the other fields: see `plan::call`.
    pub call: Arc<Call>,
}

/// How the calling application sends a probe.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    /// What it dials, as an address of the [`super::Network`].
    pub address: SocketAddr,
    /// The host and port of the Service through which it means to reach `to`.
    pub service: (Text, u16),
    pub tls: Option<ApplicationTls>,
    pub jwt_location: Option<JwtLocation>,
    pub sidecar: SidecarUse,
}

/// A placeholder, whose address belongs to no workload.
impl Default for Call {
    fn default() -> Self {
        Self {
            address: (Ipv4Addr::UNSPECIFIED, 0).into(),
            service: Default::default(),
            tls: None,
            jwt_location: None,
            sidecar: SidecarUse::Required,
        }
    }
}

/// TLS that the calling application does itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ApplicationTls {
    pub sni: Text,
    /// Only towards a gateway that asks for one.
    pub client_cert: Option<ClientCert>,
}

/// Whether a probe has to cross its caller's sidecar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SidecarUse {
    Required,
    /// A sidecar would pass the request on unchanged, so the client may connect in its place.
    Optional,
    /// The probe tests the server with what no working sidecar sends: a bad certificate, or a
    /// malformed request. The client connects in the sidecar's place.
    Skipped,
}

impl Probe {
    /// What the caller's sidecar presents.
    pub fn client_cert(&self) -> Option<ClientCert> {
        ClientCert::new(self.from.identity.as_ref()?, self.cert)
    }

    /// The workload that the application dials: the gateway of `via`, or else `to`.
    pub fn first_workload(&self) -> WorkloadId {
        self.via.as_ref().unwrap_or(&self.to).workload
    }

    /// What its branch draws at the caller, or at the gateway of that number.
    pub fn pick(&self, depth: usize) -> Option<&Pick> {
        self.branch.as_ref()?.iter().find(|pick| pick.depth == depth)
    }

    /// The workloads that a draw goes towards, best first.
    pub fn preferred(&self, depth: usize) -> Vec<WorkloadId> {
        preferred(self.pick(depth), (depth == 0).then(|| self.first_workload()), Some(&self.to))
    }

    /// Whether the request may be one that Envoy rejects.
    pub fn may_be_malformed(&self) -> bool {
        let is_usual = |(name, value): &(Text, Text)| {
            value.bytes().all(|byte| (b' '..=b'~').contains(&byte))
                && value.trim() == &**value
                && !(&**name == "x-forwarded-proto" && value.is_empty())
        };
        let has_odd_headers = || self.headers.len() >= 90 || !self.headers.iter().all(is_usual);
        self.protocol.is_http()
            && (self.has_odd_request_line() || self.has_odd_host() || has_odd_headers())
    }

    /// Whether its Host has a character that no DNS name has.
    pub fn has_odd_host(&self) -> bool {
        !is_made_of(&self.host, b"-._:")
    }

    /// Whether its method or its path is one that some Envoy may not take for HTTP.
    pub fn has_odd_request_line(&self) -> bool {
        const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
        let is_escape = |rest: &str| {
            let code = rest.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
            code.is_some_and(|code| code != 0)
        };
        self.protocol.is_http()
            && !(METHODS.contains(&&*self.method)
                && is_made_of(&self.path, b"-._~!$&'()*+,;=:@/?%\\")
                && self.path.split('%').skip(1).all(is_escape))
    }
}

/// Whether the text has only letters, digits and the `punctuation`.
fn is_made_of(text: &str, punctuation: &[u8]) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte))
}
