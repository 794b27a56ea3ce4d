//! What the author of a rule meant it to match, in the terms of a search.

use super::context::RuleContext;
use super::routes::GatewayRoute;
use crate::analysis::Fixed;
use crate::input::case::{check_host, check_method, check_path};
use crate::input::objects::{
    Action, Attribute, AuthorizationPolicy, Clause, Constraint, HeaderKey, Rule, TextMatch,
};
use crate::model::source::Spanned;

/// A text that `value` matches, or would if all of its stars were wildcards.
pub(super) fn instance(attribute: &Attribute, value: &str) -> String {
    let text = value.replace("{**}", "x").replace("{*}", "x");
    let text = match (attribute, text.strip_prefix('*')) {
        (Attribute::Method, Some(_)) => "GET".into(),
        (Attribute::Path, Some(rest)) => format!("/x{rest}"),
        (Attribute::Host, _) => text.replace(":*", ":8080"),
        // A part of these that is only a star is left for the search to fill.
        (Attribute::Principal | Attribute::RequestPrincipal | Attribute::TrustDomain, _) => {
            return text;
        }
        _ => text,
    };
    text.replace('*', "x")
}

/// The requests that a rule was meant for.
pub(super) struct Meant {
    /// Has one rule. As an AUDIT it loses only its HTTP fields on a TCP port, and not its ports.
    pub policy: AuthorizationPolicy,
    pub fixed: Fixed,
}

impl Meant {
    /// The rule without its `mistaken` constraints. Of the `from` or `to` entries, only the one that
    /// has the `focus` stays.
    pub fn new(
        RuleContext { policy, rule, .. }: RuleContext,
        focus: Option<&Constraint>,
        mistaken: impl Fn(&Constraint) -> bool,
    ) -> Self {
        let kept = |constraints: &[Constraint]| {
            constraints.iter().filter(|constraint| !mistaken(constraint)).cloned().collect()
        };
        let part = |clauses: &[Clause]| {
            let focused = focus.and_then(|focus| clauses.iter().find(|clause| has(clause, focus)));
            let clauses = focused.map_or(clauses, std::slice::from_ref).iter();
            clauses.map(|clause| Clause { constraints: kept(&clause.constraints) }).collect()
        };
        let (from, to, when) = (part(&rule.from), part(&rule.to), kept(&rule.when));
        let policy = AuthorizationPolicy {
            meta: policy.meta.clone(),
            attachment: Default::default(),
            action: Action::Audit,
            provider: None,
            dry_run: false,
            rules: vec![Rule { from, to, when, span: rule.span.clone() }],
        };
        Self { policy, fixed: Fixed::default() }
    }

    /// Makes the requests have `text` for an attribute. `None` if no request can.
    pub fn set(&mut self, attribute: &Attribute, text: &str, issuers: &[&str]) -> Option<()> {
        match attribute {
            Attribute::Method => self.fixed.method = Some(check_method(text).ok()?),
            Attribute::Path => self.fixed.path = Some(check_path(text).ok()?),
            Attribute::Host => self.fixed.host = Some(check_host(text).ok()?),
            Attribute::Principal => self.set_principal(text),
            Attribute::RequestPrincipal => self.set_request_principal(text, issuers),
            _ => self.require(attribute.clone(), text),
        }
        Some(())
    }

    /// Makes the requests have the Host, the headers and the claims that a route wants.
    pub fn take(&mut self, route: &GatewayRoute) {
        self.fixed.host = route.host.as_deref().map(Into::into);
        for (key, wanted) in &route.matched.headers {
            let value = match wanted {
                TextMatch::Exact(text) => text.clone(),
                TextMatch::Prefix(start) => format!("{start}*"),
                TextMatch::Present | TextMatch::Regex(_) => "*".into(),
            };
            match key {
                HeaderKey::Claim(keys) => self.require(Attribute::Claim(keys.clone()), &value),
                HeaderKey::Header(name) => self.require(Attribute::Header(name.clone()), &value),
            }
        }
    }

    fn set_principal(&mut self, text: &str) {
        let text = text.strip_prefix("spiffe://").unwrap_or(text);
        let after =
            |mark: &str| text.split_once(mark)?.1.split('/').next().filter(|part| *part != "*");
        let account = after("/sa/").map(|account| format!("/sa/{}", filled(account)));
        self.require(Attribute::Principal, &format!("*{}", account.unwrap_or_default()));
        if let Some(namespace) = after("/ns/") {
            self.require(Attribute::Namespace, &filled(namespace));
        }
        // `cluster.local` stands for the mesh's own trust domain.
        let domain = text.split_once("/ns/").map(|(domain, _)| domain);
        if let Some(domain) =
            domain.filter(|domain| !domain.contains('*') && *domain != "cluster.local")
        {
            self.require(Attribute::TrustDomain, domain);
        }
    }

    /// An author cuts the value after an issuer that is known, and Istio at its last slash.
    fn set_request_principal(&mut self, text: &str, issuers: &[&str]) {
        let after_issuer = |issuer: &&str| match text.strip_prefix(issuer)? {
            "" | "*" => Some((&text[..issuer.len()], "*")),
            rest => Some((&text[..issuer.len()], rest.strip_prefix('/')?)),
        };
        let whole = if text.starts_with('*') { ("*", text) } else { (text, "*") };
        let (issuer, subject) =
            issuers.iter().find_map(after_issuer).or(text.rsplit_once('/')).unwrap_or(whole);
        for (claim, value) in [("iss", issuer), ("sub", subject)] {
            self.require(Attribute::Claim(vec![claim.into()]), &filled(value));
        }
    }

    fn require(&mut self, attribute: Attribute, value: &str) {
        let rule = &mut self.policy.rules[0];
        let (span, key, not_values) = (rule.span.clone(), String::new(), Vec::new());
        let values = vec![Spanned { value: value.into(), span: span.clone() }];
        rule.when.push(Constraint { attribute, key, values, not_values, span });
    }
}

/// With a letter for each star, unless it is only a star.
fn filled(pattern: &str) -> String {
    if pattern == "*" { pattern.into() } else { pattern.replace('*', "x") }
}

fn has(clause: &Clause, constraint: &Constraint) -> bool {
    clause.constraints.iter().any(|own| std::ptr::eq(own, constraint))
}
