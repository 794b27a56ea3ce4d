//! The one table of Istio behaviour that depends on its version.
//!
//! The built-in translation is that of one release, which has none of these changes.

use semver::Version;

/// A behaviour that older releases of Istio lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IstioChange {
    InsecureFallback,
    NoBackendsIsAnError,
    TcpRoutes,
}

/// A row of the table.
pub(crate) struct IstioRow {
    pub change: IstioChange,
    pub name: &'static str,
    pub summary: &'static str,
    pub since: Version,
    /// The case under `cases/` that shows it.
    pub case: &'static str,
}

const TABLE: &[IstioRow] = &[
    IstioRow {
        change: IstioChange::InsecureFallback,
        name: "insecure-fallback",
        summary: "a Gateway with `AllowInsecureFallback` admits clients with no certificate, or with any",
        since: Version::new(1, 31, 0),
        case: "gateways/insecure-fallback-is-not-read",
    },
    IstioRow {
        change: IstioChange::NoBackendsIsAnError,
        name: "no-backends-is-an-error",
        summary: "an HTTPRoute's rule with no `backendRefs` answers 500, not 404",
        since: Version::new(1, 31, 0),
        case: "gateway-api/httproute-filters",
    },
    IstioRow {
        change: IstioChange::TcpRoutes,
        name: "tcp-routes",
        summary: "the Gateway API's TCP listeners and TCPRoutes work without a flag",
        since: Version::new(1, 31, 0),
        case: "gateway-api/tcproute-is-off-by-default",
    },
];

impl IstioChange {
    pub fn table() -> &'static [IstioRow] {
        TABLE
    }
}

/// The changes that one release of Istio has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct IstioBehaviour(u32);

impl IstioBehaviour {
    pub fn of(istio: &Version) -> Self {
        Self(TABLE.iter().filter(|row| *istio >= row.since).map(|row| 1 << row.change as u32).sum())
    }

    pub fn has(self, change: IstioChange) -> bool {
        self.0 & 1 << change as u32 != 0
    }

    /// This behaviour with one change reversed, as if the table were wrong about that row.
    pub fn flipped(self, change: IstioChange) -> Self {
        Self(self.0 ^ 1 << change as u32)
    }
}
