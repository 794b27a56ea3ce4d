//! The versions that a result holds for.

use semver::Version;

pub(crate) type EnvoyVersion = Version;

/// The Envoy used when none is named.
pub(crate) const DEFAULT_ENVOY: EnvoyVersion = Version::new(1, 38, 3);

/// The Istio release whose behaviour is modelled.
pub(crate) const ISTIO_VERSION: &str = "1.30.3";

super::words! {
    /// How an Envoy is run.
    Runtime {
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
    pub runtime: Runtime,
}
