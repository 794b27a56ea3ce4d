//! Fields on a token that no RequestAuthentication will ever verify.

use std::collections::{BTreeSet, HashMap};

use super::finding::{Id, Lead};
use super::survey::{REQUEST_AUTHENTICATION, Site, Survey, field};
use super::values::has_literal_star;
use super::witness::Quest;
use crate::input::objects::{Attachment, Attribute, Constraint, RequestAuthentication};
use crate::mesh::some_of;
use crate::model::source::quoted;
use crate::predict::Pattern;

pub(super) fn reads_token(attribute: &Attribute) -> bool {
    use Attribute::{Audiences, Claim, Presenter, RequestPrincipal};
    matches!(attribute, RequestPrincipal | Audiences | Presenter | Claim(_))
}

/// The RequestAuthentications by namespace, for policies whose workloads are not in the input.
pub(super) struct Issuers<'s>(HashMap<&'s str, Vec<&'s RequestAuthentication>>);

impl<'s> Issuers<'s> {
    pub fn new(survey: &'s Survey) -> Self {
        let mut by_namespace = HashMap::<_, Vec<_>>::new();
        for object in &survey.input.request_authentications {
            by_namespace.entry(&*object.meta.namespace).or_default().push(&**object);
        }
        Self(by_namespace)
    }

    /// Those whose tokens are verified on some workload that the policy selects, or could.
    fn at(&self, site: Site<'s>) -> BTreeSet<&'s str> {
        if !site.workloads.is_empty() {
            let rules = site.workloads.iter().flat_map(|workload| &workload.jwt_rules);
            return rules.map(|rule| &*rule.issuer).collect();
        }
        let (own, root) = (&*site.policy.meta.namespace, &*site.survey.mesh.config.root_namespace);
        let near: Vec<_> = if own == root {
            self.0.values().collect()
        } else {
            [own, root].iter().filter_map(|namespace| self.0.get(namespace)).collect()
        };
        let objects = near.into_iter().flatten();
        let overlapping = objects.filter(|it| may_overlap(&it.attachment, &site.policy.attachment));
        overlapping.flat_map(|it| &it.rules).map(|rule| &*rule.issuer).collect()
    }
}

fn may_overlap(left: &Attachment, right: &Attachment) -> bool {
    left.selector.iter().all(|(key, value)| right.selector.get(key).is_none_or(|it| it == value))
}

pub(super) fn check<'s>(site: Site<'s>, issuers: &Issuers<'s>, leads: &mut Vec<Lead<'s>>) {
    let on_tokens = || site.rule.constraints().filter(|it| reads_token(&it.attribute));
    let Some(first) = on_tokens().next() else { return };
    if !site.survey.knows(REQUEST_AUTHENTICATION) {
        return;
    }
    let known = issuers.at(site);
    if known.is_empty() {
        let message = format!(
            "{} never sees a token: no RequestAuthentication with `jwtRules` applies",
            field(first)
        );
        let fix = "add a RequestAuthentication for the issuer that selects the same workloads";
        let lead = site.lead(Id::JwtNeverMatches, &first.span, message, fix);
        leads.push(lead.shown_by(Quest::never_hit(site, first)));
    // A rule that names only a `jwksUri` takes any issuer.
    } else if !known.contains("") {
        leads.extend(on_tokens().filter_map(|it| unknown_issuer(site, it, &known)));
    }
}

/// What a value asks of the issuer, if anything. Istio cuts a request principal at its last slash.
fn issuer_of(attribute: &Attribute, value: &str) -> Option<Pattern> {
    match (attribute, value.rsplit_once('/')) {
        (Attribute::Claim(keys), _) if keys == &["iss"] => Some(Pattern::new(value)),
        (Attribute::RequestPrincipal, cut) => match (cut, value.starts_with('*')) {
            (Some((issuer, _)), true) => Some(Pattern::new(issuer)),
            (Some((issuer, _)), false) => Some(Pattern::Exact(issuer.into())),
            (None, true) => None,
            (None, false) => Some(Pattern::new(value)),
        },
        _ => None,
    }
}

/// One issuer that is known is enough: a list may be shared between clusters.
fn unknown_issuer<'s>(
    site: Site<'s>,
    constraint: &'s Constraint,
    known: &BTreeSet<&str>,
) -> Option<Lead<'s>> {
    let values =
        [&constraint.values, &constraint.not_values].into_iter().find(|it| !it.is_empty())?;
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
    let lead = site.lead(Id::JwtNeverMatches, &value.span, message, fix);
    Some(lead.shown_by(Quest::never_hit(site, constraint).or_bad_token()))
}
