//! Conditions in English.

use std::fmt::{self, Display};

use super::of_route::PARAMETER;
use super::term::Term;
use super::{Conditions, Layer};
use crate::input::objects::Attribute;

/// How many values of a list, and how many exceptions, are spelt out.
const MAX_LISTED: usize = 12;

/// The term that names the caller is left out, since that stands beside these words.
impl Display for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_told =
            |term: &&Term| self.caller_term().is_some_and(|told| std::ptr::eq(told, *term));
        let required: Vec<_> = self.required.iter().filter(|term| !is_told(term)).collect();
        let whole = match self.layer {
            Layer::Any => "anything",
            Layer::Tcp => "any TCP connection",
            Layer::Http => "any request",
        };
        let start = request_line(&required).unwrap_or_else(|| whole.into());
        let parts: Vec<_> = [start]
            .into_iter()
            .chain(phrases(&required))
            .chain(self.remarks.iter().cloned())
            .collect();
        f.write_str(&parts.join(", "))?;
        for exception in self.exceptions.iter().take(MAX_LISTED) {
            let terms: Vec<_> = exception.iter().collect();
            let parts: Vec<_> = request_line(&terms)
                .map(|line| line.trim_start_matches("any method on ").to_owned())
                .into_iter()
                .chain(phrases(&terms))
                .collect();
            write!(f, "; except {}", parts.join(", "))?;
        }
        match self.exceptions.len().saturating_sub(MAX_LISTED) {
            0 => Ok(()),
            more => write!(f, "; and {more} more exceptions"),
        }
    }
}

fn values(term: &Term) -> String {
    let texts: Vec<_> = term
        .values
        .iter()
        .take(MAX_LISTED)
        .map(|value| if value.text.is_empty() { "\"\"" } else { &value.text })
        .collect();
    match term.values.len() - texts.len() {
        0 => texts.join(" or "),
        more => format!("{} or {more} more", texts.join(" or ")),
    }
}

fn is_in_request_line(term: &Term) -> bool {
    matches!(term.attribute, Attribute::Method | Attribute::Path) && term.seen_at.is_none()
}

/// `GET /orders/*`, if the terms say anything of the method or the path.
fn request_line(terms: &[&Term]) -> Option<String> {
    let [method, path] = [(Attribute::Method, "any method"), (Attribute::Path, "any path")].map(
        |(attribute, any)| {
            let listed = |negated| {
                let own = terms.iter().filter(|term| {
                    is_in_request_line(term)
                        && term.attribute == attribute
                        && term.negated == negated
                });
                own.map(|term| values(term)).collect::<Vec<_>>()
            };
            match (&listed(false)[..], &listed(true)[..]) {
                ([], []) => any.to_owned(),
                ([], unwanted) => format!("{any} but {}", unwanted.join(" or ")),
                (wanted, []) => wanted.join(" that is also "),
                (wanted, unwanted) => {
                    format!("{} but not {}", wanted.join(" that is also "), unwanted.join(" or "))
                }
            }
        },
    );
    let link = if method.starts_with("any ") || path.starts_with("any ") { " on " } else { " " };
    terms.iter().any(|term| is_in_request_line(term)).then(|| [method, path].join(link))
}

fn phrases<'t>(terms: &'t [&Term]) -> impl Iterator<Item = String> + 't {
    terms.iter().filter(|term| !is_in_request_line(term)).map(|term| match &term.seen_at {
        Some(proxy) => format!("{} at {proxy}", phrase(term)),
        None => phrase(term),
    })
}

fn phrase(term: &Term) -> String {
    let (values, is_any) = (values(term), term.values.iter().any(|value| value.text == "*"));
    let either =
        |wanted: &'static str, unwanted: &'static str| if term.negated { unwanted } else { wanted };
    let (from, with, token) = (
        either("from", "not from"),
        either("with", "without"),
        either("with a token", "with no token"),
    );
    let claim = |name: &str| match () {
        () if is_any => format!("{token} that has {name}"),
        () if name.ends_with('s') && name != "iss" => {
            format!("{token} whose {name} include {values}")
        }
        () => format!("{token} whose {name} is {values}"),
    };
    match &term.attribute {
        _ if term.is_on_identity() && is_any => {
            either("with an identity", "with no identity").into()
        }
        Attribute::Principal | Attribute::ServiceAccount => format!("{from} {values}"),
        Attribute::Namespace => format!("{from} the namespace {values}"),
        Attribute::TrustDomain => format!("{from} the trust domain {values}"),
        Attribute::SourceIp => format!("{from} the address {values}"),
        Attribute::RemoteIp => format!("{from} the client address {values}"),
        Attribute::RequestPrincipal if is_any => token.into(),
        Attribute::RequestPrincipal => format!("{token} of {values}"),
        Attribute::Audiences => claim("audiences"),
        Attribute::Presenter => claim("azp"),
        Attribute::Claim(keys) => claim(&keys.join(".")),
        Attribute::Header(name) if name.starts_with(PARAMETER) => {
            format!("{with} the parameter {}={values}", &name[1..])
        }
        Attribute::Header(name) if is_any => format!("{with} the header {name}"),
        Attribute::Header(name) => format!("{with} the header {name}: {values}"),
        Attribute::Host => format!("{} the host {values}", either("for", "not for")),
        Attribute::Sni => format!("{with} the server name {values}"),
        Attribute::Path => format!("{} as {values}", either("arriving", "not arriving")),
        _ => format!("{with} {values}"),
    }
}
