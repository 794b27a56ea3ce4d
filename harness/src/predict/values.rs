//! What one value of a field matches.

use ipnet::IpNet;
use serde_json::Value;

use super::attributes::Attributes;
use crate::input::objects::{Attribute, MeshConfig, network};
use crate::model::Identity;

/// Stands for whatever a wildcard matches. It is no character, so only a wildcard matches it.
const WILDCARD: &str = "\u{ffff}";

/// Istio's string match. `*` alone matches any text that is not empty, a leading star makes a
/// suffix match, and otherwise a trailing one makes a prefix match. Any other star is literal. See
/// `StringMatcherWithPrefix` in istio/pilot/pkg/security/authz/matcher/string.go.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum StringMatch {
    NotEmpty,
    Suffix(String),
    Prefix(String),
    Exact(String),
}

impl StringMatch {
    pub fn new(value: &str) -> Self {
        match (value.strip_prefix('*'), value.strip_suffix('*')) {
            (Some(""), _) => Self::NotEmpty,
            (Some(suffix), _) => Self::Suffix(suffix.into()),
            (_, Some(prefix)) => Self::Prefix(prefix.into()),
            _ => Self::Exact(value.into()),
        }
    }

    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::NotEmpty => !text.is_empty(),
            Self::Suffix(suffix) => text.ends_with(suffix),
            Self::Prefix(prefix) => text.starts_with(prefix),
            Self::Exact(exact) => text == exact,
        }
    }

    /// Whether it matches every text that `other` does.
    fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (_, Self::Exact(text))
            | (Self::Prefix(_), Self::Prefix(text))
            | (Self::Suffix(_), Self::Suffix(text)) => self.matches(text),
            _ => self.matches(WILDCARD),
        }
    }

    /// For a header, `*` alone only requires that it is present, even if empty. See `HeaderMatcher`
    /// in istio/pilot/pkg/security/authz/matcher/header.go.
    fn matches_header(&self, text: &str) -> bool {
        *self == Self::NotEmpty || self.matches(text)
    }

    /// Only strings match, alone or as an item of a list.
    fn matches_claim(&self, claim: Option<&Value>) -> bool {
        let is_match = |value: &Value| value.as_str().is_some_and(|text| self.matches(text));
        match claim {
            Some(Value::Array(items)) => items.iter().any(is_match),
            other => other.is_some_and(is_match),
        }
    }
}

/// One value of a field, ready to be matched against requests.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ValueMatcher {
    /// One for each trust domain alias that the value expands to.
    Principal(Vec<StringMatch>),
    /// The literal parts between the stars.
    Namespace(Vec<String>),
    Account {
        namespace: String,
        account: String,
    },
    TrustDomain(Vec<Vec<String>>),
    RequestPrincipal {
        issuer: StringMatch,
        subject: StringMatch,
    },
    Claim(Vec<String>, StringMatch),
    SourceIp(IpNet),
    RemoteIp(IpNet),
    DestinationIp(IpNet),
    Port(u16),
    Sni(StringMatch),
    /// In lower case.
    Host(StringMatch),
    Header(String, StringMatch),
    Path(StringMatch),
    Template(String),
    /// Reads metadata that no filter of a sidecar sets.
    Never,
}

impl ValueMatcher {
    /// `None` for a value that istiod cannot use. `namespace` is the policy's.
    pub fn new(on: &Attribute, value: &str, namespace: &str, mesh: &MeshConfig) -> Option<Self> {
        let pattern = || StringMatch::new(value);
        let claim = |key: &str| Self::Claim(vec![key.into()], pattern());
        Some(match on {
            Attribute::Principal => Self::Principal(
                principals(value, mesh)
                    .iter()
                    .map(|principal| StringMatch::new(principal))
                    .collect(),
            ),
            Attribute::Namespace => Self::Namespace(between_stars(&format!("*/ns/{value}/*"))),
            Attribute::ServiceAccount => {
                let (namespace, account) = value.split_once('/').unwrap_or((namespace, value));
                Self::Account { namespace: namespace.into(), account: account.into() }
            }
            Attribute::TrustDomain if own_domains(mesh).any(|own| own == value) => {
                Self::TrustDomain(own_domains(mesh).map(between_stars).collect())
            }
            Attribute::TrustDomain => Self::TrustDomain(vec![between_stars(value)]),
            Attribute::RequestPrincipal => request_principal(value),
            Attribute::Audiences => claim("aud"),
            Attribute::Presenter => claim("azp"),
            Attribute::Claim(keys) => Self::Claim(keys.clone(), pattern()),
            Attribute::SourceIp => Self::SourceIp(network(value)?),
            Attribute::RemoteIp => Self::RemoteIp(network(value)?),
            Attribute::DestinationIp => Self::DestinationIp(network(value)?),
            Attribute::Port => Self::Port(value.parse().ok()?),
            Attribute::Sni => Self::Sni(pattern()),
            Attribute::Host => Self::Host(StringMatch::new(&value.to_ascii_lowercase())),
            Attribute::Method => Self::Header(":method".into(), pattern()),
            Attribute::Header(name) => Self::Header(name.to_ascii_lowercase(), pattern()),
            Attribute::Path if value.contains("{*}") || value.contains("{**}") => {
                Self::Template(value.into())
            }
            Attribute::Path => Self::Path(pattern()),
            Attribute::Experimental { .. } => Self::Never,
            Attribute::Malformed | Attribute::Unknown => return None,
        })
    }

    /// As [`Self::new`]. ztunnel takes a principal as it is written, and holds a namespace's pattern
    /// against the namespace alone.
    pub fn at_ztunnel(
        on: &Attribute,
        value: &str,
        namespace: &str,
        mesh: &MeshConfig,
    ) -> Option<Self> {
        let between =
            |parts: &[&str]| Self::Namespace(parts.iter().map(|part| (*part).into()).collect());
        Some(match (on, StringMatch::new(value)) {
            (Attribute::Principal, pattern) => Self::Principal(vec![pattern]),
            (Attribute::Namespace, StringMatch::NotEmpty) => between(&["", "/ns/", "/sa/", ""]),
            (Attribute::Namespace, StringMatch::Exact(name)) => {
                between(&["", &format!("/ns/{name}/sa/"), ""])
            }
            (Attribute::Namespace, StringMatch::Prefix(start)) => {
                between(&["", &format!("/ns/{start}"), "/sa/", ""])
            }
            (Attribute::Namespace, StringMatch::Suffix(end)) => {
                between(&["", "/ns/", &format!("{end}/sa/"), ""])
            }
            _ => return Self::new(on, value, namespace, mesh),
        })
    }

    pub fn matches(&self, attributes: &Attributes) -> bool {
        let peer = |test: &dyn Fn(&Identity) -> bool| attributes.peer.as_ref().is_some_and(test);
        let text = |key: &str| attributes.claim(&[key]).and_then(Value::as_str);
        match self {
            Self::Principal(patterns) => peer(&|peer| {
                let principal = principal(peer);
                patterns.iter().any(|pattern| pattern.matches(&principal))
            }),
            // istiod turns each star into `.*` in a regex over the whole principal, so it can match
            // past `/sa/`. See `srcNamespaceGenerator` in
            // istio/pilot/pkg/security/authz/model/generator.go.
            Self::Namespace(parts) => peer(&|peer| glob(parts, &principal(peer))),
            Self::Account { namespace, account } => {
                peer(&|peer| *peer.namespace == **namespace && *peer.account == **account)
            }
            Self::TrustDomain(globs) => {
                peer(&|peer| globs.iter().any(|parts| glob(parts, &peer.trust_domain)))
            }
            Self::RequestPrincipal { issuer, subject } => {
                text("iss").is_some_and(|iss| issuer.matches(iss))
                    && text("sub").is_some_and(|sub| subject.matches(sub))
            }
            Self::Claim(keys, pattern) => pattern.matches_claim(attributes.claim(keys)),
            Self::SourceIp(network) => {
                !attributes.hides_source && network.contains(&attributes.source)
            }
            Self::RemoteIp(network) => network.contains(&attributes.remote),
            Self::DestinationIp(network) => network.contains(&attributes.destination.ip()),
            Self::Port(port) => attributes.destination.port() == *port,
            Self::Sni(pattern) => pattern.matches(&attributes.sni),
            Self::Host(pattern) => (attributes.http.as_ref())
                .is_some_and(|http| pattern.matches_header(&http.host.to_ascii_lowercase())),
            Self::Header(name, pattern) => {
                attributes.header(name).iter().any(|value| pattern.matches_header(value))
            }
            Self::Path(pattern) => attributes.path().is_some_and(|path| pattern.matches(path)),
            Self::Template(template) => {
                attributes.path().is_some_and(|path| super::path::fits_template(template, path))
            }
            Self::Never => false,
        }
    }

    /// What every path that it matches starts with.
    pub fn path_start(&self) -> &str {
        match self {
            Self::Path(StringMatch::Exact(start) | StringMatch::Prefix(start)) => start,
            Self::Template(template) => template.split('{').next().unwrap_or_default(),
            _ => "",
        }
    }

    /// Whether it matches every request that `other`, a value of the same field, does. In doubt the
    /// answer is no.
    pub fn includes(&self, other: &Self) -> bool {
        use ValueMatcher::*;
        match (self, other) {
            (Principal(wide), Principal(narrow)) => {
                narrow.iter().all(|value| wide.iter().any(|pattern| pattern.includes(value)))
            }
            (Namespace(wide), Namespace(narrow)) => glob(wide, &narrow.join(WILDCARD)),
            (TrustDomain(wide), TrustDomain(narrow)) => narrow
                .iter()
                .all(|value| wide.iter().any(|pattern| glob(pattern, &value.join(WILDCARD)))),
            (
                RequestPrincipal { issuer, subject },
                RequestPrincipal { issuer: iss, subject: sub },
            ) => issuer.includes(iss) && subject.includes(sub),
            (SourceIp(wide), SourceIp(narrow))
            | (RemoteIp(wide), RemoteIp(narrow))
            | (DestinationIp(wide), DestinationIp(narrow)) => wide.contains(narrow),
            (Claim(_, wide), Claim(_, narrow))
            | (Sni(wide), Sni(narrow))
            | (Host(wide), Host(narrow))
            | (Header(_, wide), Header(_, narrow))
            | (Path(wide), Path(narrow)) => wide.includes(narrow),
            (Path(wide), Template(narrow)) => {
                wide.matches(&narrow.replace("{**}", WILDCARD).replace("{*}", WILDCARD))
            }
            (Never, _) => false,
            _ => self == other,
        }
    }
}

pub(super) fn principal(peer: &Identity) -> String {
    [&peer.trust_domain, "/ns/", &peer.namespace, "/sa/", &peer.account].concat()
}

fn own_domains(mesh: &MeshConfig) -> impl Iterator<Item = &str> {
    std::iter::once(&mesh.trust_domain).chain(&mesh.trust_domain_aliases).map(String::as_str)
}

/// If a full principal has the mesh's trust domain, one of its aliases, or `cluster.local`, istiod
/// replaces it with the same account under the mesh's trust domain and each alias. See
/// `ReplaceTrustDomainAliases` in istio/pilot/pkg/security/trustdomain/bundle.go.
fn principals(value: &str, mesh: &MeshConfig) -> Vec<String> {
    let unchanged = || vec![value.to_owned()];
    let Some((domain, rest)) = value.split_once('/') else { return unchanged() };
    let pattern = StringMatch::new(domain);
    let ours = domain == "cluster.local" || own_domains(mesh).any(|own| pattern.matches(own));
    if rest.split('/').count() != 4 || domain == "*" || !ours {
        return unchanged();
    }
    let in_domain = |own: &str| match pattern {
        StringMatch::Suffix(_) if pattern.matches(own) => value.to_owned(),
        _ => format!("{own}/{rest}"),
    };
    own_domains(mesh).map(in_domain).collect()
}

/// istiod splits the value at its last slash, and matches the halves against `iss` and `sub`
/// separately. See `requestPrincipalGenerator` in
/// istio/pilot/pkg/security/authz/model/generator.go.
fn request_principal(value: &str) -> ValueMatcher {
    use StringMatch::{Exact, NotEmpty};
    let whole = StringMatch::new(value);
    let (issuer, subject) = match (value.rsplit_once('/'), &whole) {
        (_, NotEmpty) => (NotEmpty, NotEmpty),
        (Some((iss, sub)), StringMatch::Suffix(_)) => (StringMatch::new(iss), Exact(sub.into())),
        (None, StringMatch::Suffix(_)) => (NotEmpty, whole),
        (Some((iss, "*")), StringMatch::Prefix(_)) => (Exact(iss.into()), NotEmpty),
        (Some((iss, sub)), StringMatch::Prefix(_)) => {
            (Exact(iss.into()), StringMatch::Prefix(sub[..sub.len() - 1].into()))
        }
        (None, StringMatch::Prefix(_)) => (whole, NotEmpty),
        (Some((iss, sub)), Exact(_)) => (Exact(iss.into()), Exact(sub.into())),
        (None, Exact(_)) => (whole, Exact(String::new())),
    };
    ValueMatcher::RequestPrincipal { issuer, subject }
}

fn between_stars(value: &str) -> Vec<String> {
    value.split('*').map(String::from).collect()
}

/// Whether `text` is `parts` with anything between them.
fn glob(parts: &[String], text: &str) -> bool {
    match parts {
        [] => false,
        [only] => text == only,
        [first, middle @ .., last] => {
            let rest = text.strip_prefix(first.as_str()).and_then(|rest| {
                middle.iter().try_fold(rest, |rest, part| Some(rest.split_once(part.as_str())?.1))
            });
            rest.is_some_and(|rest| rest.ends_with(last))
        }
    }
}
