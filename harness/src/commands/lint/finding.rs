//! One thing that is wrong, and how much it matters.

use super::causes::Cause;
use super::evidence::Evidence;
use super::finder::Witness;
use crate::model::source::Span;
use crate::model::{Text, keywords};

keywords! {
    /// The least first.
    Severity {
        Note = "note",
        Warning = "warning",
        Error = "error",
    }
}

keywords! {
    /// The kinds of finding.
    Id {
        Invalid = "invalid",
        DenyCutsTcp = "deny-cuts-tcp",
        AllowDropsTcp = "allow-drops-tcp",
        ServicePort = "service-port",
        LiteralWildcard = "literal-wildcard",
        QueryInPath = "query-in-path",
        SpiffePrefix = "spiffe-prefix",
        SelectsNothing = "selects-nothing",
        InvisibleField = "invisible-field",
        JwtNeverMatches = "jwt-never-matches",
        BadProvider = "bad-provider",
        PlaintextBypass = "plaintext-bypass",
        OpenToPlaintext = "open-to-plaintext",
        UnknownPrincipal = "unknown-principal",
        ForeignTrustDomain = "foreign-trust-domain",
        WrongGatewayKind = "wrong-gateway-kind",
        AmbientHttpField = "ambient-http-field",
        WaypointBypass = "waypoint-bypass",
        RewriteBypass = "rewrite-bypass",
        AuthorizerSkipped = "authorizer-skipped",
        DottedClaim = "dotted-claim",
        ServerSpeaksFirst = "server-speaks-first",
        StrayDash = "stray-dash",
        PrefixOvermatch = "prefix-overmatch",
        HostWithoutPort = "host-without-port",
        DeadRule = "dead-rule",
        AdmissionWarning = "admission-warning",
        UnknownIgnore = "unknown-ignore",
    }
}

impl Id {
    fn usual_severity(self) -> Severity {
        use Id::*;
        match self {
            Invalid => Severity::Error,
            DenyCutsTcp | AllowDropsTcp | ServicePort | LiteralWildcard | QueryInPath
            | SpiffePrefix | SelectsNothing | InvisibleField | JwtNeverMatches | BadProvider
            | PlaintextBypass | OpenToPlaintext | UnknownPrincipal | ForeignTrustDomain
            | WrongGatewayKind | AmbientHttpField | WaypointBypass | RewriteBypass
            | AuthorizerSkipped => Severity::Warning,
            DottedClaim | ServerSpeaksFirst | StrayDash | PrefixOvermatch | HostWithoutPort
            | DeadRule | AdmissionWarning | UnknownIgnore => Severity::Note,
        }
    }

    /// What it is about, whatever the input.
    pub(super) fn summary(self) -> &'static str {
        use Id::*;
        match self {
            Invalid => "Istio's admission would reject the object",
            DenyCutsTcp => "A DENY or CUSTOM rule loses its HTTP fields on a TCP port",
            AllowDropsTcp => "An ALLOW rule with an HTTP field is dropped from a TCP port",
            ServicePort => "A Service port stands where Istio sees the target port",
            LiteralWildcard => "A star matches only a star",
            QueryInPath => "A path with a query or a fragment never matches",
            SpiffePrefix => "A principal that starts with spiffe:// matches nobody",
            SelectsNothing => "A security object selects no workload",
            InvisibleField => "A port cannot see the identity or the request that a rule reads",
            JwtNeverMatches => "No RequestAuthentication verifies the token that a rule reads",
            BadProvider => "A CUSTOM policy's provider cannot be used",
            PlaintextBypass => "A caller with no identity gets past a rule on identities",
            OpenToPlaintext => {
                "An ALLOW rule admits plaintext callers, beside rules that name theirs"
            }
            UnknownPrincipal => "A rule names an account that no workload has",
            ForeignTrustDomain => "A rule names a trust domain that no sidecar accepts",
            WrongGatewayKind => "A target names an Istio Gateway",
            AmbientHttpField => "ztunnel or a waypoint cannot read a field of a rule",
            WaypointBypass => "A caller reaches a workload without crossing its waypoint",
            RewriteBypass => "A route rewrites a request past a DENY rule",
            AuthorizerSkipped => {
                "A request gets in without the authorizer that is meant to check it"
            }
            DottedClaim => "A claim's name has dots where brackets may be meant",
            ServerSpeaksFirst => "A server that speaks first is behind a PERMISSIVE port",
            StrayDash => "A dash may have cut one ALLOW rule in two",
            PrefixOvermatch => "A path prefix lets in its neighbours",
            HostWithoutPort => "A Host with a port gets past a rule",
            DeadRule => "A rule changes nothing",
            AdmissionWarning => "Istio's admission would warn",
            UnknownIgnore => "meshverdict/ignore lists an unknown id",
        }
    }

    /// Whether it gives a reason why a rule matches less than was meant.
    pub(super) fn explains_a_miss(self) -> bool {
        use Id::*;
        matches!(
            self,
            AllowDropsTcp | InvisibleField | JwtNeverMatches | SpiffePrefix | AmbientHttpField
        )
    }
}

pub(super) struct Finding {
    pub id: Id,
    pub severity: Severity,
    /// The kind of the object.
    pub kind: &'static str,
    /// `NAMESPACE/NAME`.
    pub object: Text,
    pub rule: Option<usize>,
    pub span: Span,
    pub message: String,
    pub fix: String,
    pub witness: Option<Witness>,
    /// What tells it from the object's other findings of that id, wherever it is written. It may
    /// hold a credential.
    pub subject: String,
    /// The other places that the same cause bears on.
    pub also: Vec<Place>,
}

/// Where a finding is that another one stands for.
pub(super) struct Place {
    pub object: Text,
    pub rule: Option<usize>,
    pub span: Span,
}

/// `NAMESPACE/NAME`, with the rule if there is one.
pub(super) fn in_words(object: &str, rule: Option<usize>) -> String {
    rule.map_or_else(|| object.into(), |index| format!("{object} rule {index}"))
}

impl Finding {
    pub fn order(&self) -> impl Ord {
        (&self.span.file.name, self.span.line, self.span.column, self.id)
    }
}

/// A finding whose witness is still to be looked for.
pub(super) struct Candidate<'s> {
    pub finding: Finding,
    pub evidence: Option<Evidence<'s>>,
    pub cause: Option<Cause>,
}

impl<'s> Candidate<'s> {
    pub fn new(
        id: Id,
        (kind, object): (&'static str, &Text),
        span: &Span,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        let message = message.into();
        let finding = Finding {
            id,
            severity: id.usual_severity(),
            kind,
            object: object.clone(),
            rule: None,
            span: span.clone(),
            subject: message.clone(),
            message,
            also: Vec::new(),
            fix: fix.into(),
            witness: None,
        };
        Self { finding, evidence: None, cause: None }
    }

    pub fn graded(mut self, severity: Severity) -> Self {
        self.finding.severity = severity;
        self
    }

    /// Findings with the same id and `key` are reported as one.
    pub fn because_of(self, key: impl std::fmt::Display) -> Self {
        Self { cause: Some(Cause::new(self.finding.id, key)), ..self }
    }

    pub fn shown_by(self, evidence: Evidence<'s>) -> Self {
        Self { evidence: Some(evidence), ..self }
    }
}
