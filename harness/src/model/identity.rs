//! Who a caller is: its workload identity and its end-user token.

use std::fmt;

use super::Text;

/// A SPIFFE identity. Displayed as an Istio principal, without the scheme.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Identity {
    pub trust_domain: Text,
    pub namespace: Text,
    pub account: Text,
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/ns/{}/sa/{}", self.trust_domain, self.namespace, self.account)
    }
}

super::keywords! {
    /// The certificate that a caller presents.
    CertState {
        Valid = "valid",
        Expired = "expired",
        Untrusted = "untrusted",
        None = "none",
    }
}

super::keywords! {
    /// Whether a token can be verified.
    TokenState {
        Valid = "valid",
        Expired = "expired",
        Forged = "forged",
    }
}

/// A JWT to mint. `exp` comes from the state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Token {
    pub name: Text,
    pub claims: serde_json::Map<String, serde_json::Value>,
    pub state: TokenState,
}

impl Token {
    pub fn issuer(&self) -> Option<&str> {
        self.claims.get("iss")?.as_str()
    }
}

/// Where a request carries its token.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum JwtLocation {
    /// The name is in lower case.
    Header {
        name: Text,
        prefix: Text,
    },
    Param(Text),
    Cookie(Text),
}

/// A client certificate: whose it is, and in what state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ClientCert {
    pub identity: Identity,
    /// Never [`CertState::None`], for which there is no `ClientCert`.
    pub state: CertState,
}

impl ClientCert {
    pub fn valid(identity: &Identity) -> Self {
        Self { identity: identity.clone(), state: CertState::Valid }
    }

    pub fn new(identity: &Identity, state: CertState) -> Option<Self> {
        (state != CertState::None).then(|| Self { identity: identity.clone(), state })
    }
}
