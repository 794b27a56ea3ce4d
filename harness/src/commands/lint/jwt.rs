//! Fields on a token that no RequestAuthentication will ever verify.

use std::collections::{BTreeSet, HashMap};

use super::context::{LintContext, REQUEST_AUTHENTICATION, RuleContext, field};
use super::evidence::Evidence;
use super::finding::{Candidate, Id, Severity};
use super::values::has_literal_star;
use crate::analysis::reads_token;
use crate::input::objects::{Attachment, Attribute, Constraint, RequestAuthentication};
use crate::model::some_of;
use crate::model::source::quoted;
use crate::predict::StringMatch;

/// The RequestAuthentications by namespace, for policies whose workloads are not in the input.
pub(super) struct Issuers<'s>(HashMap<&'s str, Vec<&'s RequestAuthentication>>);

impl<'s> Issuers<'s> {
    pub fn new(context: &'s LintContext) -> Self {
        let mut by_namespace = HashMap::<_, Vec<_>>::new();
        for object in &context.input.request_authentications {
            by_namespace.entry(&*object.meta.namespace).or_default().push(&**object);
        }
        Self(by_namespace)
    }

    /// Those whose tokens are verified on some workload that the policy selects, or could.
    fn at(&self, rule_context: RuleContext<'s>) -> BTreeSet<&'s str> {
        if !rule_context.workloads.is_empty() {
            let rules = rule_context.workloads.iter().flat_map(|workload| &workload.jwt_rules);
            return rules.map(|rule| &*rule.issuer).collect();
        }
        let (own, root) = (
            &*rule_context.policy.meta.namespace,
            &*rule_context.context.mesh.config.root_namespace,
        );
        let near: Vec<_> = if own == root {
            self.0.values().collect()
        } else {
            [own, root].iter().filter_map(|namespace| self.0.get(namespace)).collect()
        };
        let objects = near.into_iter().flatten();
        let overlapping = objects
            .filter(|object| may_overlap(&object.attachment, &rule_context.policy.attachment));
        overlapping.flat_map(|object| &object.rules).map(|rule| &*rule.issuer).collect()
    }
}

fn may_overlap(left: &Attachment, right: &Attachment) -> bool {
    left.selector
        .iter()
        .all(|(key, value)| right.selector.get(key).is_none_or(|other| other == value))
}

pub(super) fn check<'s>(
    rule_context: RuleContext<'s>,
    issuers: &Issuers<'s>,
    candidates: &mut Vec<Candidate<'s>>,
) {
    let on_tokens =
        || rule_context.rule.constraints().filter(|constraint| reads_token(&constraint.attribute));
    let Some(first) = on_tokens().next() else { return };
    if !rule_context.context.knows(REQUEST_AUTHENTICATION) {
        return;
    }
    let known = issuers.at(rule_context);
    if known.is_empty() {
        let message = format!(
            "{} never sees a token: no RequestAuthentication with `jwtRules` applies",
            field(first)
        );
        let fix = "add a RequestAuthentication for the issuer that selects the same workloads";
        let candidate = rule_context
            .candidate(Id::JwtNeverMatches, &first.span, message, fix)
            .because_of(&rule_context.policy.meta.id);
        candidates.push(candidate.shown_by(Evidence::never_matched(rule_context, first)));
    // A rule that names only a `jwksUri` takes any issuer.
    } else if !known.contains("") {
        candidates.extend(
            on_tokens().filter_map(|constraint| unknown_issuer(rule_context, constraint, &known)),
        );
    }
}

/// Keycloak's claims, which hold objects.
const KNOWN_TO_NEST: [&str; 2] = ["realm_access.", "resource_access."];

/// A claim's name is taken whole, so one with dots finds no nested claim. A URL or a domain is a
/// usual name, though.
pub(super) fn dotted_claims<'s>(
    rule_context: RuleContext<'s>,
    candidates: &mut Vec<Candidate<'s>>,
) {
    for constraint in rule_context.rule.constraints() {
        let Attribute::Claim(keys) = &constraint.attribute else { continue };
        let [name] = &keys[..] else { continue };
        let is_domain = [".com", ".io", ".net", ".org"].iter().any(|ending| name.ends_with(ending));
        let is_known = KNOWN_TO_NEST.iter().any(|start| name.starts_with(start));
        if is_known || name.contains('.') && !name.contains(['/', ':']) && !is_domain {
            let message =
                format!("{} is the name of one claim, and finds none that is nested", quoted(name));
            let nested = format!("request.auth.claims[{}]", name.replace('.', "]["));
            let fix = format!("for a nested claim, write {}", quoted(&nested));
            let candidate = rule_context
                .candidate(Id::DottedClaim, &constraint.span, message, fix)
                .because_of(name);
            candidates.push(if is_known { candidate.graded(Severity::Warning) } else { candidate });
        }
    }
}

/// What a value asks of the issuer, if anything. Istio cuts a request principal at its last slash.
fn issuer_of(attribute: &Attribute, value: &str) -> Option<StringMatch> {
    match (attribute, value.rsplit_once('/')) {
        (Attribute::Claim(keys), _) if keys == &["iss"] => Some(StringMatch::new(value)),
        (Attribute::RequestPrincipal, cut) => match (cut, value.starts_with('*')) {
            (Some((issuer, _)), true) => Some(StringMatch::new(issuer)),
            (Some((issuer, _)), false) => Some(StringMatch::Exact(issuer.into())),
            (None, true) => None,
            (None, false) => Some(StringMatch::new(value)),
        },
        _ => None,
    }
}

/// One issuer that is known is enough: a list may be shared between clusters.
fn unknown_issuer<'s>(
    rule_context: RuleContext<'s>,
    constraint: &'s Constraint,
    known: &BTreeSet<&str>,
) -> Option<Candidate<'s>> {
    let values =
        [&constraint.values, &constraint.not_values].into_iter().find(|list| !list.is_empty())?;
    let is_unknown = |value: &str| {
        let wanted = issuer_of(&constraint.attribute, value);
        wanted.is_some_and(|wanted| !known.iter().any(|issuer| wanted.matches(issuer)))
    };
    if !values.iter().all(|value| is_unknown(value)) {
        return None;
    }
    let value = values.iter().find(|value| !has_literal_star(value))?;
    let is_principal = constraint.attribute == Attribute::RequestPrincipal;
    let (message, fix) = match known.iter().find(|issuer| value.starts_with(**issuer)) {
        Some(issuer) if is_principal && value[issuer.len()..].starts_with('/') => (
            format!("Istio cuts {} at its last `/`, which leaves no known issuer", quoted(value)),
            "match `request.auth.claims[iss]` and `request.auth.claims[sub]` under `when`".into(),
        ),
        Some(issuer) if is_principal && **issuer == *value.trim_end_matches('*') => (
            format!("{} is an issuer, and a request principal is `ISSUER/SUBJECT`", quoted(value)),
            format!("write {}", quoted(&format!("{issuer}/*"))),
        ),
        _ => (
            format!("no RequestAuthentication that applies has the issuer of {}", quoted(value)),
            format!(
                "{}add the issuer, or use one that is there: {}",
                if is_principal { "a request principal is `ISSUER/SUBJECT`; " } else { "" },
                some_of(known.iter().map(|issuer| quoted(issuer)))
            ),
        ),
    };
    let candidate = rule_context.candidate(Id::JwtNeverMatches, &value.span, message, fix);
    Some(candidate.shown_by(Evidence::never_matched(rule_context, constraint).or_bad_token()))
}
