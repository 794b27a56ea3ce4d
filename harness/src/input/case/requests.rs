//! The entries of `requests`.

use std::net::IpAddr;

use semver::VersionReq;

use crate::input::case::Expectation;
use crate::model::source::{Span, Spanned};
use crate::model::{AuthorizerReply, CertState, Headers, Protocol, Text};

/// An entry of `requests`: the product of its lists.
#[derive(Clone, Debug)]
pub(crate) struct Matrix {
    pub keys: RequestKeys,
    /// `policy` and `at` are still as written.
    pub expect: Option<Spanned<Expectation>>,
    pub except: Vec<Exception>,
    pub span: Span,
}

/// An entry of `except`.
#[derive(Clone, Debug)]
pub(crate) struct Exception {
    pub keys: RequestKeys,
    /// The entry applies to an Envoy that meets any of them, or to every Envoy if there are none.
    pub envoy: Vec<VersionReq>,
    /// Likewise for Istio.
    pub istio: Vec<VersionReq>,
    pub expect: Spanned<Expectation>,
    pub span: Span,
}

/// The request keys. An empty list is a key that was left out.
#[derive(Clone, Debug, Default)]
pub(crate) struct RequestKeys {
    pub from: Vec<Spanned<Text>>,
    pub to: Vec<Spanned<Text>>,
    pub via: Vec<Spanned<Text>>,
    pub direct: Vec<bool>,
    pub protocol: Vec<Protocol>,
    pub method: Vec<Text>,
    pub path: Vec<Text>,
    pub host: Vec<Text>,
    /// Lists among the values are already multiplied out.
    pub headers: Vec<Headers>,
    /// Names under `tokens`, or `none`.
    pub token: Vec<Spanned<Text>>,
    pub ip: Vec<IpAddr>,
    pub sni: Vec<Text>,
    pub cert: Vec<CertState>,
    pub authorizer: Vec<AuthorizerReply>,
}
