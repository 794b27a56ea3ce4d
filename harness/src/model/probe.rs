//! One request to send, with its defaults filled in and without its expectation.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use super::{CertState, Identity, Text, Token};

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

super::keywords! {
    /// What a CUSTOM provider does if it is asked.
    AuthorizerReply {
        Allow = "allow",
        Deny = "deny",
        Down = "down",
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
}
