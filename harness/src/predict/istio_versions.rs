//! The one table of Istio behaviour that depends on its version.
//!
//! The built-in translation is that of one release, which has none of these changes.

use semver::Version;

use crate::mesh::{ScopeChanges, SidecarScope};

/// A behaviour that older releases of Istio lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IstioChange {
    InsecureFallback,
    NoBackendsIsAnError,
    TcpRoutes,
    ServerSkipsVerification,
    SubsetInheritsMode,
    OneEntryForExactHost,
    ExcludedEgressHosts,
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
    IstioRow {
        change: IstioChange::ServerSkipsVerification,
        name: "server-skips-verification",
        summary: "a Gateway's server with `insecureSkipVerify` admits any client certificate",
        since: Version::new(1, 31, 0),
        case: "gateways/server-skips-verification",
    },
    IstioRow {
        change: IstioChange::SubsetInheritsMode,
        name: "subset-inherits-mode",
        summary: "auto mTLS for a subset with no `tls` goes by its DestinationRule's mode",
        since: Version::new(1, 31, 0),
        case: "callers/subset-takes-the-rules-mode",
    },
    IstioRow {
        change: IstioChange::OneEntryForExactHost,
        name: "one-entry-for-an-exact-host",
        summary: "a Sidecar that lists only exact hosts gets just the oldest ServiceEntry for each",
        since: Version::new(1, 31, 0),
        case: "egress/exact-egress-host-takes-one-entry",
    },
    IstioRow {
        change: IstioChange::ExcludedEgressHosts,
        name: "excluded-egress-hosts",
        summary: "a Sidecar's egress host that starts with `~` takes away what its other hosts import",
        since: Version::new(1, 31, 0),
        case: "callers/tilde-beside-other-hosts",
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

    /// A proxy's scope as this release makes it.
    pub(super) fn applied_to<'m>(self, mut scope: SidecarScope<'m>) -> SidecarScope<'m> {
        scope.changes = ScopeChanges {
            reads_tcp_routes: self.has(IstioChange::TcpRoutes),
            subset_inherits_mode: self.has(IstioChange::SubsetInheritsMode),
            has_one_entry_for_exact_host: self.has(IstioChange::OneEntryForExactHost),
            excludes_hosts: self.has(IstioChange::ExcludedEgressHosts),
        };
        scope
    }

    /// This behaviour with one change reversed, as if the table were wrong about that row.
    pub fn flipped(self, change: IstioChange) -> Self {
        Self(self.0 ^ 1 << change as u32)
    }
}
