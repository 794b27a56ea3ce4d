//! Where a header or a token came from, and where it went.

use std::collections::BTreeSet;

use crate::input::objects::{ExtensionProvider, JwtRule};
use crate::mesh::Workload;
use crate::model::{
    AuthorizerReply, Credentials, HttpRequest, NOT_PREDICTED, masked_host, without_token,
};

/// A header that differs, with its values as they may be shown.
struct Change<'r> {
    name: &'r str,
    before: Option<String>,
    after: Option<String>,
}

fn changes<'r>(
    credentials: &Credentials,
    [before, after]: [&'r HttpRequest; 2],
) -> Vec<Change<'r>> {
    let names: BTreeSet<&str> =
        before.headers.iter().chain(&after.headers).map(|(name, _)| &**name).collect();
    let change = |name: &'r str| {
        let [before, after] = [before, after].map(|request| {
            let lines = request
                .values(name)
                .map(|line| credentials.masked_value(name, &without_token(line)).into_owned());
            request.has(name).then(|| Vec::from_iter(lines).join(","))
        });
        Change { name, before, after }
    };
    names
        .into_iter()
        .filter(|name| before.values(name).ne(after.values(name)))
        .map(change)
        .collect()
}

impl Change<'_> {
    /// `sets x-role: "guest"`, with what it replaces.
    fn in_words(&self) -> String {
        let name = self.name;
        match (&self.before, &self.after) {
            (_, None) => format!("removes {name}"),
            (_, Some(after)) if after.contains(NOT_PREDICTED) => {
                format!("sets {name} to a value that Envoy computes")
            }
            (None, Some(after)) => format!("sets {name}: {after:?}"),
            (Some(before), Some(after)) => format!("sets {name}: {after:?}, which was {before:?}"),
        }
    }
}

pub(super) fn of_route(
    credentials: &Credentials,
    [before, after]: &[HttpRequest; 2],
) -> Vec<String> {
    let [old, new] = [before, after]
        .map(|request| credentials.masked_path(&without_token(&request.path)).into_owned());
    let path = (old != new).then(|| format!("rewrites the path {old} to {new}"));
    let [old, new] = [before, after].map(|request| masked_host(&request.host));
    let host = (old != new).then(|| format!("rewrites the host {old} to {new}"));
    let headers = changes(credentials, [before, after])
        .into_iter()
        .filter(|change| !change.name.starts_with("x-envoy-original-"));
    path.into_iter().chain(host).chain(headers.map(|change| change.in_words())).collect()
}

/// What an authorizer that allowed the request handed on, and what it did not.
pub(super) fn of_authorizer(
    credentials: &Credentials,
    provider: &ExtensionProvider,
    reply: &AuthorizerReply,
    [before, after]: [&HttpRequest; 2],
) -> Vec<String> {
    let changed = changes(credentials, [before, after]);
    let mut sentences: Vec<_> =
        changed.iter().map(|change| format!("the authorizer {}", change.in_words())).collect();
    for (name, value) in reply.headers("") {
        let is_kept =
            changed.iter().any(|change| *change.name == *name) || after.values(&name).eq([&*value]);
        if !is_kept && reply.status() == Some(200) {
            sentences.push(format!(
                "the authorizer's {name} is dropped: `headersToUpstreamOnAllow` does not list it"
            ));
        }
    }
    let returned = reply.headers("");
    let listed = provider
        .http
        .iter()
        .flat_map(|http| &http.to_upstream_on_allow)
        .map(|name| name.to_ascii_lowercase());
    for name in
        listed.filter(|name| after.has(name) && returned.iter().all(|(own, _)| **own != **name))
    {
        sentences.push(format!("{name} stays as the caller sent it: the authorizer returns none"));
    }
    sentences
}

pub(super) fn of_token(
    credentials: &Credentials,
    proxy: &Workload,
    [before, after]: [&HttpRequest; 2],
) -> Vec<String> {
    let removal =
        format!("the {} removed the token: `forwardOriginalToken` is not set", proxy.kind);
    let source = |name: &str, rule: &JwtRule| {
        let claim =
            rule.output_claim_to_headers.iter().find(|copy| copy.header.eq_ignore_ascii_case(name));
        let is_payload =
            rule.output_payload_to_header.iter().any(|header| header.eq_ignore_ascii_case(name));
        claim
            .map(|copy| format!("the claim `{}`", copy.claim))
            .or_else(|| is_payload.then(|| "the token's payload".into()))
    };
    let sentence = |change: Change| match (
        proxy.jwt_rules.iter().find_map(|rule| source(change.name, rule)),
        &change.after,
    ) {
        (None, _) => removal.clone(),
        (Some(source), None) => format!(
            "the {} removed the caller's {}, which only {source} may set",
            proxy.kind, change.name
        ),
        (Some(source), Some(_)) => format!("{source} {}", change.in_words()),
    };
    let mut sentences: Vec<_> =
        changes(credentials, [before, after]).into_iter().map(sentence).collect();
    sentences.extend((before.path != after.path).then_some(removal));
    sentences.dedup();
    sentences
}
