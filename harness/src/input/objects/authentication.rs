//! PeerAuthentication and RequestAuthentication.

use std::collections::BTreeMap;

use super::{Attachment, Labels, ObjectMeta};
use crate::model::source::Span;

crate::model::keywords! {
    /// Which connections a sidecar accepts. `UNSET` is an absent mode.
    MtlsMode {
        Disable = "DISABLE",
        Permissive = "PERMISSIVE",
        Strict = "STRICT",
    }
}

/// A PeerAuthentication.
#[derive(Clone, Debug)]
pub(crate) struct PeerAuthentication {
    pub meta: ObjectMeta,
    pub selector: Labels,
    pub mode: Option<MtlsMode>,
    /// `portLevelMtls`, by target port.
    pub ports: BTreeMap<u16, Option<MtlsMode>>,
    /// Where each of those ports is written.
    pub port_spans: BTreeMap<u16, Span>,
}

/// A RequestAuthentication.
#[derive(Clone, Debug)]
pub(crate) struct RequestAuthentication {
    pub meta: ObjectMeta,
    pub attachment: Attachment,
    pub rules: Vec<JwtRule>,
}

impl RequestAuthentication {
    /// Its `fromHeaders` and `fromParams`.
    pub fn jwt_location_names(&self) -> impl Iterator<Item = &str> {
        let headers = self.rules.iter().flat_map(|rule| &rule.from_headers);
        let params = self.rules.iter().flat_map(|rule| &rule.from_params);
        headers.map(|header| &header.name).chain(params).map(String::as_str)
    }
}

/// One of `jwtRules`. Its keys are not kept: the rig signs with its own.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct JwtRule {
    /// A digest of `jwks` and `jwksUri`, which tells only that the keys have changed.
    pub keys: u64,
    /// Empty when the rule names only a `jwksUri`.
    pub issuer: String,
    pub audiences: Vec<String>,
    pub from_headers: Vec<JwtHeader>,
    pub from_params: Vec<String>,
    pub from_cookies: Vec<String>,
    pub forward_original_token: bool,
    pub output_payload_to_header: Option<String>,
    pub output_claim_to_headers: Vec<ClaimToHeader>,
    pub space_delimited_claims: Vec<String>,
    pub span: Span,
}

impl JwtRule {
    /// Whether a request whose token either rule verifies goes on in the same state.
    pub fn has_same_effect(&self, other: &Self) -> bool {
        self.forward_original_token == other.forward_original_token
            && self.output_payload_to_header == other.output_payload_to_header
            && self.output_claim_to_headers == other.output_claim_to_headers
            && self.space_delimited_claims == other.space_delimited_claims
    }
}

/// One of `fromHeaders`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct JwtHeader {
    pub name: String,
    pub prefix: String,
}

/// One of `outputClaimToHeaders`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClaimToHeader {
    pub header: String,
    pub claim: String,
}
