//! The Envoy and Istio versions that a result applies to.

use semver::Version;

pub(crate) type EnvoyVersion = Version;

/// The Envoy used when none is named.
pub(crate) const DEFAULT_ENVOY: EnvoyVersion = Version::new(1, 38, 3);

/// The Istio release whose behaviour is modelled.
pub(crate) const ISTIO_VERSION: &str = "1.30.3";

super::keywords! {
    /// How an Envoy is run.
    RuntimeKind {
        Process = "process",
        Container = "container",
    }
}

/// An Envoy, as it describes itself.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct EnvoyInfo {
    #[serde(serialize_with = "super::as_text")]
    pub version: EnvoyVersion,
    /// The whole version line.
    pub build: String,
    pub runtime: RuntimeKind,
}
