//! AuthorizationPolicy.

use super::{Attachment, ObjectMeta};
use crate::model::Credentials;
use crate::model::source::{Span, Spanned};

crate::model::keywords! {
    /// In the order of Istio's filter chain.
    Action {
        Custom = "CUSTOM",
        Audit = "AUDIT",
        Deny = "DENY",
        Allow = "ALLOW",
    }
}

/// An AuthorizationPolicy as written; it may hold values that admission rejects.
#[derive(Clone, Debug)]
pub(crate) struct AuthorizationPolicy {
    pub meta: ObjectMeta,
    pub attachment: Attachment,
    pub action: Action,
    pub provider: Option<Spanned<String>>,
    pub dry_run: bool,
    pub rules: Vec<Rule>,
}

/// Matches when any `from`, any `to` and every `when` does. An empty list asks nothing.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub from: Vec<Clause>,
    pub to: Vec<Clause>,
    pub when: Vec<Constraint>,
    pub span: Span,
}

impl Rule {
    /// Every constraint of the rule, wherever it stands.
    pub fn constraints(&self) -> impl Iterator<Item = &Constraint> {
        let clauses = self.from.iter().chain(&self.to);
        clauses.flat_map(|clause| &clause.constraints).chain(&self.when)
    }

    /// The ports that it asks for, not those that it excepts.
    pub fn ports(&self) -> impl Iterator<Item = u16> {
        named_ports(self.constraints()).map(|(port, _)| port)
    }

    pub fn reads_port(&self) -> bool {
        self.constraints().any(|constraint| constraint.attribute == Attribute::Port)
    }

    pub fn reads_identity(&self) -> bool {
        self.constraints().any(|constraint| is_identity(&constraint.attribute))
    }
}

/// The ports that the constraints ask for.
pub(crate) fn named_ports<'c>(
    constraints: impl IntoIterator<Item = &'c Constraint>,
) -> impl Iterator<Item = (u16, &'c Spanned<String>)> {
    let on_ports =
        constraints.into_iter().filter(|constraint| constraint.attribute == Attribute::Port);
    on_ports
        .flat_map(|constraint| &constraint.values)
        .filter_map(|value| Some((value.parse().ok()?, value)))
}

/// Whether it comes from the caller's certificate.
pub(crate) fn is_identity(attribute: &Attribute) -> bool {
    use Attribute::{Namespace, Principal, ServiceAccount, TrustDomain};
    matches!(attribute, Principal | Namespace | ServiceAccount | TrustDomain)
}

/// One `source` or `operation`. Matches when all of its constraints do.
#[derive(Clone, Debug)]
pub(crate) struct Clause {
    /// Only the fields that hold a value, in the order of [`Attribute`]'s variants.
    pub constraints: Vec<Constraint>,
}

/// A field together with its negation (`paths` and `notPaths`), or one `when` item.
#[derive(Clone, Debug)]
pub(crate) struct Constraint {
    pub attribute: Attribute,
    /// The positive field's name (`paths`), or the `when` key as written.
    pub key: String,
    pub values: Vec<Spanned<String>>,
    pub not_values: Vec<Spanned<String>>,
    /// The key's place.
    pub span: Span,
}

/// What a constraint looks at. Fields come first, in the order in which istiod emits them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Attribute {
    Principal,
    RequestPrincipal,
    ServiceAccount,
    TrustDomain,
    Namespace,
    RemoteIp,
    SourceIp,
    Host,
    Method,
    Path,
    Port,
    DestinationIp,
    Sni,
    /// The name as written.
    Header(String),
    Audiences,
    Presenter,
    /// The keys from the payload down to the claim.
    Claim(Vec<String>),
    /// `experimental.FILTER[KEY]`.
    Experimental {
        filter: String,
        key: String,
    },
    /// A key of a known family whose brackets are wrong. Admission rejects it.
    Malformed,
    /// Admission rejects it.
    Unknown,
}

impl Attribute {
    /// A rule's value for it, as it may be shown.
    pub fn masked(&self, value: &str, credentials: &Credentials) -> String {
        let header = match self {
            Self::Header(name) => name,
            Self::Host => ":authority",
            _ => ":path",
        };
        credentials.masked_pattern(header, value)
    }
}
