//! The entries of `authorizers`, and the request key that chooses one.

use std::sync::Arc;

use super::{checked, refuse_omitted, report_key};
use crate::input::case::{check_header_name, check_header_value, check_name};
use crate::input::yaml::Cursor;
use crate::model::source::{did_you_mean, quoted};
use crate::model::{Authorizer, AuthorizerReply, BUILT_IN_REPLIES, Text, Token};

pub(super) fn read(map: Cursor, tokens: &[Arc<Token>]) -> Vec<AuthorizerReply> {
    let reply = |item| AuthorizerReply::Stated(authorizer(item, tokens).into());
    map.unique().entries().map(reply).collect()
}

/// The reply that a value of `authorizer` names.
pub(super) fn named(item: Cursor, stated: &[AuthorizerReply]) -> Option<AuthorizerReply> {
    let (name, all) = (item.rendered()?, BUILT_IN_REPLIES.iter().chain(stated));
    let found = all.clone().find(|reply| reply.name() == name);
    if found.is_none() {
        item.not_one_of(&all.map(AuthorizerReply::name).collect::<Vec<_>>());
    }
    found.cloned()
}

fn authorizer(item: Cursor, tokens: &[Arc<Token>]) -> Authorizer {
    if BUILT_IN_REPLIES.iter().any(|reply| reply.name() == item.name) {
        report_key(
            item,
            format!("the authorizer `{}` always exists", item.name),
            "choose another name",
        );
    } else if let Err(message) = check_name(item.name) {
        report_key(item, message, "use printable ASCII without spaces");
    }
    item.only(&["status", "headers", "token"]).entries().for_each(refuse_omitted);
    let token = token(item.get("token"), tokens);
    let mut headers: Vec<(Text, Text)> = Vec::new();
    for header in item.get("headers").entries() {
        refuse_omitted(header);
        match check_header_name(header.name) {
            Err(message) => report_key(header, message, "remove it"),
            Ok(name) if headers.iter().any(|(other, _)| *other == name) => {
                report_key(
                    header,
                    format!("the header {} is set twice", quoted(&name)),
                    "join its values with commas",
                );
            }
            Ok(name) if token.is_some() && &*name == "authorization" => {
                report_key(header, "`token` already sets `authorization`", "remove one of the two");
            }
            Ok(name) => {
                headers.extend(checked(header, check_header_value).map(|value| (name, value)))
            }
        }
    }
    let status = item.get("status").number(200..=599).unwrap_or(200);
    Authorizer { name: item.name.into(), status, headers, token }
}

fn token(item: Cursor, tokens: &[Arc<Token>]) -> Option<Arc<Token>> {
    let name = item.text().filter(|name| *name != "none")?;
    let found = tokens.iter().find(|token| &*token.name == name);
    if found.is_none() {
        let help = did_you_mean(name, tokens.iter().map(|token| &*token.name));
        item.report_with(
            "unknown token",
            help.unwrap_or_else(|| "write a name under `tokens`".into()),
        );
    }
    found.cloned()
}
