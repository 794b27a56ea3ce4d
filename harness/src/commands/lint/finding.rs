//! One thing that is wrong, and how much it matters.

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
            | PlaintextBypass => Severity::Warning,
            StrayDash | PrefixOvermatch | HostWithoutPort | DeadRule | AdmissionWarning
            | UnknownIgnore => Severity::Note,
        }
    }

    /// Whether it gives a reason why a rule matches less than was meant.
    pub(super) fn explains_a_miss(self) -> bool {
        use Id::*;
        matches!(self, AllowDropsTcp | InvisibleField | JwtNeverMatches | SpiffePrefix)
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
}

impl<'s> Candidate<'s> {
    pub fn new(
        id: Id,
        (kind, object): (&'static str, &Text),
        span: &Span,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        let finding = Finding {
            id,
            severity: id.usual_severity(),
            kind,
            object: object.clone(),
            rule: None,
            span: span.clone(),
            message: message.into(),
            fix: fix.into(),
            witness: None,
        };
        Self { finding, evidence: None }
    }

    pub fn graded(mut self, severity: Severity) -> Self {
        self.finding.severity = severity;
        self
    }

    pub fn shown_by(self, evidence: Evidence<'s>) -> Self {
        Self { evidence: Some(evidence), ..self }
    }
}
