//! A failure of the rig, which is never a verdict.

super::keywords! {
    /// What kind of thing broke.
    FaultKind {
        /// No Envoy could be found, fetched or started.
        Unavailable = "envoy-unavailable",
        Crashed = "envoy-crashed",
        /// No istiod could be found, built or started, or it ended or gave no config.
        Istiod = "istiod-failed",
        Timeout = "timeout",
        /// Envoy refused the configuration, or istiod an object.
        Rejected = "config-rejected",
        /// What the client saw and what Envoy logged do not amount to a verdict.
        Unexplained = "unexplained",
        Io = "io",
        /// Something in the input is not modelled, and could change the verdict.
        Unsupported = "unsupported",
    }
}

/// Why a probe or a case has no observation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}
