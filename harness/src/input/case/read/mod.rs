//! A case document, read from YAML. Every scalar but a token's claim keeps its text.

mod authorizers;
mod headers;
mod requests;
mod workloads;

use std::sync::Arc;

use super::{Case, ExpectedCounter, RESERVED, check_name};
use crate::input::objects::{MeshSettings, ObjectName, is_dns_label};
use crate::input::yaml::Cursor;
use crate::model::source::{Diagnostic, Spanned, quoted};
use crate::model::{Token, TokenState};

/// A case together with the keys that say what to load.
#[derive(Clone, Debug)]
pub(crate) struct CaseDocument {
    pub case: Case,
    pub namespace: Option<String>,
    pub include: Vec<Spanned<String>>,
    pub ignore: Vec<ObjectName>,
    pub mesh: Option<MeshSettings>,
}

impl CaseDocument {
    pub const KEYS: &[&str] = &[
        "description",
        "namespace",
        "include",
        "ignore",
        "mesh",
        "workloads",
        "tokens",
        "authorizers",
        "requests",
        "stats",
    ];

    pub fn read(document: Cursor) -> Self {
        document.only(Self::KEYS);
        refuse_omitted(document.get("include"));
        let include = |path: Cursor| Some(path.spanned(path.required().text()?.into()));
        let mut budget = headers::MAX_HEADERS;
        let tokens: Vec<_> = document.get("tokens").unique().entries().map(token).collect();
        let authorizers = authorizers::read(document.get("authorizers"), &tokens);
        let requests = document
            .get("requests")
            .list()
            .map(|entry| requests::matrix(entry, &authorizers, &mut budget));
        Self {
            case: Case {
                description: document.get("description").text().map(|text| text.trim().into()),
                workloads: document
                    .get("workloads")
                    .unique()
                    .entries()
                    .map(workloads::read)
                    .collect(),
                requests: requests.collect(),
                tokens,
                authorizers,
                stats: document.get("stats").unique().entries().flat_map(counters).collect(),
                span: document.span(),
            },
            namespace: namespace(document.get("namespace")),
            include: document.get("include").one_or_many().filter_map(include).collect(),
            ignore: document
                .get("ignore")
                .one_or_many()
                .filter_map(|entry| checked(entry.required(), str::parse))
                .collect(),
            mesh: document.get("mesh").present().map(MeshSettings::read),
        }
    }
}

/// Passes a scalar's text through `check`, and reports its error.
fn checked<T>(item: Cursor, check: impl Fn(&str) -> Result<T, String>) -> Option<T> {
    check(item.text()?).map_err(|message| item.report(message)).ok()
}

fn namespace(item: Cursor) -> Option<String> {
    checked(item, |text| match is_dns_label(text) {
        true => Ok(text.into()),
        false => Err(format!("{} is not a valid namespace", quoted(text))),
    })
}

fn report_key(item: Cursor, message: impl Into<String>, help: &str) {
    item.reader.report(Diagnostic::at(&item.key_span(), message).help(help));
}

fn refuse_reserved(item: Cursor, name: &str) {
    if RESERVED.contains(&name) {
        report_key(item, format!("`{name}` is a reserved name"), "choose another");
    }
}

/// In `{a: b,c}` YAML finds a key `c` without a value, which must not pass for an absent one.
fn refuse_omitted(item: Cursor) {
    if item.is_omitted() {
        let help =
            "quote a value that contains a comma or starts with `#`; write `\"\"` for an empty one";
        report_key(item, format!("{} lacks a value", item.quoted_key()), help);
    }
}

fn token(item: Cursor) -> Arc<Token> {
    refuse_reserved(item, item.name);
    if let Err(message) = check_name(item.name) {
        report_key(item, message, "use printable ASCII without spaces");
    }
    let claims = item.only(&["claims", "state"]).get("claims").required().unique();
    for claim in claims.entries() {
        refuse_omitted(claim);
        if matches!(claim.name, "exp" | "nbf") {
            let message = format!("the claim `{}` cannot be set", claim.name);
            report_key(claim, message, "a token is valid now, unless it has `state: expired`");
        }
    }
    Arc::new(Token {
        name: item.name.into(),
        claims: claims.entries().map(|claim| (claim.name.into(), claim.json())).collect(),
        state: item.get("state").keyword().unwrap_or(TokenState::Valid),
    })
}

fn counters(workload: Cursor) -> Vec<ExpectedCounter> {
    let key = |item: Cursor| Spanned { value: item.name.into(), span: item.key_span() };
    let counter = |counter: Cursor| {
        refuse_omitted(counter);
        Some(ExpectedCounter {
            workload: key(workload),
            name: key(counter),
            total: counter.number(0..=u64::MAX)?,
        })
    };
    workload.unique().entries().filter_map(counter).collect()
}
