//! The Envoy and Istio versions that a result applies to.

use semver::Version;

pub(crate) type EnvoyVersion = Version;

/// The Envoy used when none is named.
pub(crate) const DEFAULT_ENVOY: EnvoyVersion = Version::new(1, 38, 3);

/// The Istio release whose behaviour is modelled.
pub(crate) const ISTIO_VERSION: Version = Version::new(1, 30, 3);

/// What a prediction and an expectation are for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Versions {
    pub envoy: EnvoyVersion,
    pub istio: Version,
}

impl Versions {
    pub const DEFAULT: Self = Self { envoy: DEFAULT_ENVOY, istio: ISTIO_VERSION };
}

super::keywords! {
    /// How an Envoy or an istiod is run.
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

/// An istiod, as it describes itself.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) struct IstiodInfo {
    /// A build that is no release may tell only `MAJOR.MINOR`.
    pub version: String,
    #[serde(skip)]
    pub release: Version,
    pub commit: Option<String>,
    pub runtime: RuntimeKind,
}

/// The programs behind a result. With none, it is only a prediction.
#[derive(Clone, Debug, Default)]
pub(crate) struct Programs {
    /// As the user named it.
    pub envoy_spec: Option<String>,
    /// Absent too if it never started.
    pub envoy: Option<EnvoyInfo>,
    /// Absent for the built-in translation.
    pub istiod_spec: Option<String>,
    pub istiod: Option<IstiodInfo>,
}

impl Programs {
    pub fn versions(&self) -> Versions {
        Versions {
            envoy: self.envoy.as_ref().map_or(DEFAULT_ENVOY, |info| info.version.clone()),
            istio: self.istiod.as_ref().map_or(ISTIO_VERSION, |info| info.release.clone()),
        }
    }
}
