//! The classes of tokens, as far as they decide whether a token is accepted.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Map;

use super::axes::{claim_value, questions};
use super::rule_table::{Proxy, RuleTable};
use super::strings::{Chars, Glob, Strings};
use crate::input::objects::JwtRule;
use crate::model::{Text, Token, TokenState};
use crate::predict::ValueMatcher;

pub(super) const SUBJECT: &str = "someone";
const UNKNOWN_ISSUER: &str = "https://other.example";
const GARBAGE: &str = "not-a-token";

/// A token, something that is none where a token is looked for, or neither.
#[derive(Clone, Default)]
pub(super) struct TokenClass {
    pub token: Option<Arc<Token>>,
    pub header: Option<(Text, Text)>,
    pub query: Option<Text>,
}

/// Where a rule looks for a token.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Place<'m> {
    Header(String, &'m str),
    Param(&'m str),
    Cookie(&'m str),
}

fn places(rule: &JwtRule) -> Vec<Place<'_>> {
    let headers = rule.from_headers.iter();
    let named: Vec<_> = (headers.map(|it| Place::Header(it.name.to_ascii_lowercase(), &it.prefix)))
        .chain(rule.from_params.iter().map(|name| Place::Param(name)))
        .chain(rule.from_cookies.iter().map(|name| Place::Cookie(name)))
        .collect();
    if named.is_empty() {
        return vec![
            Place::Header("authorization".into(), "Bearer "),
            Place::Param("access_token"),
        ];
    }
    named
}

fn rules<'m>(posts: &[Proxy<'m>]) -> Vec<&'m JwtRule> {
    posts.iter().flat_map(|post| &post.workload.jwt_rules).collect()
}

/// The claim that some proxy copies to the header.
pub(super) fn claim_copied_to(header: &str, posts: &[Proxy]) -> Option<Vec<String>> {
    let mut copies = rules(posts).into_iter().flat_map(|rule| &rule.output_claim_to_headers);
    let copy = copies.find(|copy| copy.header.eq_ignore_ascii_case(header))?;
    Some(copy.claim.split('.').map(String::from).collect())
}

/// Whether the header and the token check bear on one another.
pub(super) fn touches(header: &str, posts: &[Proxy]) -> bool {
    let carries = |place: &Place| match place {
        Place::Header(name, _) => name == header,
        Place::Cookie(_) => header == "cookie",
        Place::Param(_) => false,
    };
    let by_rule = |rule: &&JwtRule| {
        ["authorization", "access-control-request-method"].contains(&header)
            || places(rule).iter().any(carries)
            || rule.output_payload_to_header.iter().any(|it| it.eq_ignore_ascii_case(header))
    };
    rules(posts).iter().any(by_rule) || claim_copied_to(header, posts).is_some()
}

/// The first is no token at all.
pub(super) fn bearers(table: &RuleTable, doubts: &mut BTreeSet<String>) -> Vec<TokenClass> {
    let (rules, mut bearers) = (rules(&table.posts), vec![TokenClass::default()]);
    if rules.is_empty() {
        return bearers;
    }
    let mut add = |issuer: Option<&str>, audiences: &[&str], state| {
        let mut claims = Map::from_iter([("sub".to_owned(), SUBJECT.into())]);
        claims.extend(issuer.map(|issuer| ("iss".into(), issuer.into())));
        claims.extend((!audiences.is_empty()).then(|| ("aud".into(), claim_value(audiences))));
        let token = Some(Arc::new(Token { name: "token".into(), claims, state }));
        bearers.push(TokenClass { token, ..TokenClass::default() });
    };

    let anything = [Glob::default().many(Chars::Any)];
    let named = rules.iter().map(|rule| rule.issuer.clone()).filter(|it| !it.is_empty());
    let mut asked: Vec<_> = named.clone().map(|issuer| vec![Glob::exact(&issuer)]).collect();
    let takes_any_issuer = rules.iter().any(|rule| rule.issuer.is_empty());
    for test in table.atoms.iter().flat_map(|atom| atom.tests()).filter(|_| takes_any_issuer) {
        match test {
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
        |test: &ValueMatcher| matches!(test, ValueMatcher::Claim(keys, _) if *keys == ["aud"]);
    let atoms: Vec<_> = table.atoms.iter().filter(|it| it.tests().any(on_audience)).collect();
    let absent = takes_any_issuer.then_some(None);
    for issuer in issuers.distinct.iter().map(|it| Some(it.as_str())).chain(absent) {
        let own =
            rules.iter().filter(|rule| rule.issuer.is_empty() || Some(&*rule.issuer) == issuer);
        let own: Vec<_> = own.collect();
        if own.is_empty() {
            add(issuer, &[], TokenState::Valid);
            continue;
        }
        let wanted = own.iter().flat_map(|rule| &rule.audiences);
        let mut asked = questions(&atoms);
        asked.extend(
            own.iter().map(|it| it.audiences.iter().flat_map(|it| spellings(it)).collect()),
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
        doubts.insert("issuers and audiences combine in too many ways".into());
    }
    bearers.extend(moved(&table.posts, doubts));
    bearers
}

/// Envoy compares audiences without their scheme and one trailing slash.
fn spellings(audience: &str) -> Vec<Glob> {
    let bare = ["http://", "https://"].iter().find_map(|scheme| audience.strip_prefix(scheme));
    let bare = bare.unwrap_or(audience);
    let bare = bare.strip_suffix('/').unwrap_or(bare);
    let with = |scheme| ["", "/"].map(|end| Glob::exact(scheme).text(bare).text(end));
    ["", "http://", "https://"].into_iter().flat_map(with).collect()
}

/// A probe carries its token wherever the mesh at hand looks for it, which would hide a move. So
/// each place gets something that is no token, which only a proxy that looks there refuses.
fn moved(posts: &[Proxy], doubts: &mut BTreeSet<String>) -> Vec<TokenClass> {
    let (mut any_differs, mut all) = (false, BTreeSet::new());
    let rules = rules(posts);
    for (at, rule) in rules.iter().enumerate() {
        all.extend(places(rule));
        for other in rules[..at].iter().filter(|other| other.issuer == rule.issuer) {
            any_differs |= places(rule) != places(other);
            if rule.space_delimited_claims != other.space_delimited_claims {
                doubts.insert("the rules for one issuer cut different claims at spaces".into());
            }
        }
    }
    let on_side = |side| -> BTreeSet<_> {
        let posts = posts.iter().filter(|post| post.side == side);
        posts.flat_map(|post| &post.workload.jwt_rules).flat_map(places).collect()
    };
    if any_differs {
        doubts.insert("the rules for one issuer look for its tokens in different places".into());
    }
    let (old, new) = (on_side(0), on_side(1));
    let is_compared = posts.iter().any(|post| post.side == 1);
    all.retain(|place| is_compared && old.contains(place) != new.contains(place));
    let header = |name: &str, value: String| Some((name.into(), value.into()));
    let garbage = |place| match place {
        Place::Header(name, prefix) => TokenClass {
            header: header(&name, format!("{prefix}{GARBAGE}")),
            ..TokenClass::default()
        },
        Place::Cookie(name) => TokenClass {
            header: header("cookie", format!("{name}={GARBAGE}")),
            ..TokenClass::default()
        },
        Place::Param(name) => {
            TokenClass { query: Some(format!("{name}={GARBAGE}").into()), ..TokenClass::default() }
        }
    };
    all.into_iter().map(garbage).collect()
}
