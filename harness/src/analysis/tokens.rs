//! The classes of tokens, as far as they decide whether a token is accepted.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Map;

use super::Gap;
use super::axes::{claim_value, questions};
use super::gaps::Patterns;
use super::glob::{Chars, Glob};
use super::rule_table::{Proxy, RuleTable};
use super::strings::Strings;
use crate::input::objects::{Attribute, JwtRule};
use crate::model::{Text, Token, TokenState};
use crate::predict::ValueMatcher;
use crate::predict::bare_audience;

pub(super) const SUBJECT: &str = "someone";
const UNKNOWN_ISSUER: &str = "https://other.example";
const GARBAGE: &str = "not-a-token";

/// A token, or garbage in a place where a token is looked for, or neither.
#[derive(Clone, Default)]
pub(super) struct TokenClass {
    pub token: Option<Arc<Token>>,
    pub header: Option<(Text, Text)>,
    pub query: Option<Text>,
}

/// Where a rule looks for a token.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Location<'m> {
    Header(String, &'m str),
    Param(&'m str),
    Cookie(&'m str),
}

fn locations(rule: &JwtRule) -> Vec<Location<'_>> {
    let headers = rule.from_headers.iter();
    let named: Vec<_> = (headers
        .map(|header| Location::Header(header.name.to_ascii_lowercase(), &header.prefix)))
    .chain(rule.from_params.iter().map(|name| Location::Param(name)))
    .chain(rule.from_cookies.iter().map(|name| Location::Cookie(name)))
    .collect();
    if named.is_empty() {
        return vec![
            Location::Header("authorization".into(), "Bearer "),
            Location::Param("access_token"),
        ];
    }
    named
}

fn rules<'m>(proxies: &[Proxy<'m>]) -> Vec<&'m JwtRule> {
    proxies.iter().flat_map(|proxy| &proxy.workload.jwt_rules).collect()
}

/// Whether the attribute comes from a verified token.
pub(crate) fn reads_token(attribute: &Attribute) -> bool {
    use Attribute::{Audiences, Claim, Presenter, RequestPrincipal};
    matches!(attribute, RequestPrincipal | Audiences | Presenter | Claim(_))
}

/// The claim that some proxy copies to the header.
pub(super) fn claim_copied_to(header: &str, proxies: &[Proxy]) -> Option<Vec<String>> {
    let mut copies = rules(proxies).into_iter().flat_map(|rule| &rule.output_claim_to_headers);
    let copy = copies.find(|copy| copy.header.eq_ignore_ascii_case(header))?;
    Some(copy.claim.split('.').map(String::from).collect())
}

/// Whether a JWT filter reads or writes the header.
pub(super) fn touches(header: &str, proxies: &[Proxy]) -> bool {
    let carries = |location: &Location| match location {
        Location::Header(name, _) => name == header,
        Location::Cookie(_) => header == "cookie",
        Location::Param(_) => false,
    };
    let by_rule = |rule: &&JwtRule| {
        ["authorization", "access-control-request-method"].contains(&header)
            || locations(rule).iter().any(carries)
            || rule.output_payload_to_header.iter().any(|name| name.eq_ignore_ascii_case(header))
    };
    rules(proxies).iter().any(by_rule) || claim_copied_to(header, proxies).is_some()
}

/// The first is no token at all.
pub(super) fn classes(table: &RuleTable, gaps: &mut BTreeSet<Gap>) -> Vec<TokenClass> {
    let (rules, mut classes) = (rules(&table.proxies), vec![TokenClass::default()]);
    // A query may ask for a request with a token even if no proxy verifies one.
    let sent = table.rules.iter().filter(|listed| listed.is_sent());
    let mut sent = sent.flat_map(|listed| listed.rule.written.constraints());
    let is_asked_for = sent.any(|constraint| reads_token(&constraint.attribute));
    if rules.is_empty() && !is_asked_for {
        return classes;
    }
    let mut add = |issuer: Option<&str>, audiences: &[&str], state| {
        let mut claims = Map::from_iter([("sub".to_owned(), SUBJECT.into())]);
        claims.extend(issuer.map(|issuer| ("iss".into(), issuer.into())));
        claims.extend((!audiences.is_empty()).then(|| ("aud".into(), claim_value(audiences))));
        let token = Some(Arc::new(Token { name: "token".into(), claims, state }));
        classes.push(TokenClass { token, ..TokenClass::default() });
    };

    let anything = [Glob::default().many(Chars::Any)];
    let named = rules.iter().map(|rule| rule.issuer.clone()).filter(|issuer| !issuer.is_empty());
    let mut asked: Vec<_> = named.clone().map(|issuer| vec![Glob::exact(&issuer)]).collect();
    let takes_any_issuer = rules.iter().any(|rule| rule.issuer.is_empty());
    for value in table.values().filter(|_| takes_any_issuer || is_asked_for) {
        match value {
            ValueMatcher::RequestPrincipal { issuer, .. } => asked.push(vec![Glob::of(issuer)]),
            ValueMatcher::Claim(keys, issuer) if *keys == ["iss"] => {
                asked.push(vec![Glob::of(issuer)])
            }
            _ => {}
        }
    }
    let issuers = Strings::new(&anything, &asked).samples(named.chain([UNKNOWN_ISSUER.into()]));
    let mut complete = issuers.complete;

    let on_audience =
        |value: &ValueMatcher| matches!(value, ValueMatcher::Claim(keys, _) if *keys == ["aud"]);
    let constraints: Vec<_> =
        table.constraints().filter(|matcher| matcher.matchers().any(on_audience)).collect();
    let absent = takes_any_issuer.then_some(None);
    for issuer in issuers.distinct.iter().map(|issuer| Some(issuer.as_str())).chain(absent) {
        let own =
            rules.iter().filter(|rule| rule.issuer.is_empty() || Some(&*rule.issuer) == issuer);
        let own: Vec<_> = own.collect();
        if own.is_empty() && !is_asked_for {
            add(issuer, &[], TokenState::Valid);
            continue;
        }
        let wanted = own.iter().flat_map(|rule| &rule.audiences);
        let mut asked = questions(&constraints);
        asked.extend(
            own.iter().map(|rule| {
                rule.audiences.iter().flat_map(|audience| spellings(audience)).collect()
            }),
        );
        let mut audiences =
            Strings::new(&anything, &asked).samples(wanted.cloned().chain(["other".into()]));
        audiences.others.clear();
        let (mut lists, all) = audiences.lists();
        complete &= all;
        if asked.iter().all(Vec::is_empty) {
            lists.clear();
        }
        lists.iter().chain([&Vec::new()]).for_each(|list| add(issuer, list, TokenState::Valid));
        add(issuer, lists.first().map_or(&[], Vec::as_slice), TokenState::Expired);
    }
    if !complete {
        gaps.insert(Gap::TooManyPatterns(Patterns::Issuers));
    }
    classes.extend(moved(&table.proxies, gaps));
    classes
}

/// Each audience that Envoy takes as equal to this one.
fn spellings(audience: &str) -> Vec<Glob> {
    let bare = bare_audience(audience);
    let with = |scheme| ["", "/"].map(|end| Glob::exact(scheme).text(bare).text(end));
    ["", "http://", "https://"].into_iter().flat_map(with).collect()
}

/// A probe carries its token wherever the mesh at hand looks for it, which would hide a move. So
/// each location gets something that is no token, which only a proxy that looks there refuses.
fn moved(proxies: &[Proxy], gaps: &mut BTreeSet<Gap>) -> Vec<TokenClass> {
    let (mut any_differs, mut all) = (false, BTreeSet::new());
    let rules = rules(proxies);
    for (at, rule) in rules.iter().enumerate() {
        all.extend(locations(rule));
        for other in rules[..at].iter().filter(|other| other.issuer == rule.issuer) {
            any_differs |= locations(rule) != locations(other);
            if rule.space_delimited_claims != other.space_delimited_claims {
                gaps.insert(Gap::SpaceDelimitedClaims);
            }
        }
    }
    let on_side = |side| -> BTreeSet<_> {
        let proxies = proxies.iter().filter(|proxy| proxy.side == side);
        proxies.flat_map(|proxy| &proxy.workload.jwt_rules).flat_map(locations).collect()
    };
    if any_differs {
        gaps.insert(Gap::TokenLocations);
    }
    let (old, new) = (on_side(0), on_side(1));
    let is_compared = proxies.iter().any(|proxy| proxy.side == 1);
    all.retain(|location| is_compared && old.contains(location) != new.contains(location));
    let header = |name: &str, value: String| Some((name.into(), value.into()));
    let garbage = |location| match location {
        Location::Header(name, prefix) => TokenClass {
            header: header(&name, format!("{prefix}{GARBAGE}")),
            ..TokenClass::default()
        },
        Location::Cookie(name) => TokenClass {
            header: header("cookie", format!("{name}={GARBAGE}")),
            ..TokenClass::default()
        },
        Location::Param(name) => {
            TokenClass { query: Some(format!("{name}={GARBAGE}").into()), ..TokenClass::default() }
        }
    };
    all.into_iter().map(garbage).collect()
}
