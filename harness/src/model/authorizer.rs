//! What a CUSTOM provider does if it is asked.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Text, Token};

/// The path of the call to a gRPC authorizer.
pub(crate) const AUTHORIZER_METHOD: &str = "/envoy.service.auth.v3.Authorization/Check";

/// The replies that every case has.
pub(crate) static BUILT_IN_REPLIES: [AuthorizerReply; 3] =
    [AuthorizerReply::Allow, AuthorizerReply::Deny, AuthorizerReply::Down];

/// A value of the request key `authorizer`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AuthorizerReply {
    Allow,
    Deny,
    Down,
    Stated(Arc<Authorizer>),
}

/// An entry of a case's `authorizers`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Authorizer {
    pub name: Text,
    /// Only 200 allows.
    pub status: u16,
    /// Names are in lower case, and none repeats.
    pub headers: Vec<(Text, Text)>,
    pub token: Option<Arc<Token>>,
}

impl Hash for Authorizer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl AuthorizerReply {
    pub fn name(&self) -> &str {
        match self {
            Self::Allow => "allow",
            Self::Deny => "deny",
            Self::Down => "down",
            Self::Stated(stated) => &stated.name,
        }
    }

    /// Absent if it gives no answer.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Allow => Some(200),
            Self::Deny => Some(403),
            Self::Down => None,
            Self::Stated(stated) => Some(stated.status),
        }
    }

    pub fn token(&self) -> Option<&Token> {
        let Self::Stated(stated) = self else { return None };
        stated.token.as_deref()
    }

    /// The headers of its answer, with `token` as the text of its token.
    pub fn headers(&self, token: &str) -> Vec<(Text, Text)> {
        let Self::Stated(stated) = self else { return Vec::new() };
        let bearer =
            self.token().map(|_| ("authorization".into(), format!("Bearer {token}").into()));
        stated.headers.iter().cloned().chain(bearer).collect()
    }
}
