//! AuthorizationPolicy.

use super::admission::{self, at_most};
use super::meta;
use crate::input::objects::{
    Action, Attribute, AuthorizationPolicy, Clause, Constraint, ObjectMeta, Rule,
};
use crate::input::yaml::Cursor;
use crate::model::source::{Diagnostic, Spanned, did_you_mean, quoted};

/// A field, its negation, and what they look at.
type Field = (&'static str, &'static str, Attribute);

pub(crate) const SOURCE: &[Field] = &[
    ("principals", "notPrincipals", Attribute::Principal),
    ("requestPrincipals", "notRequestPrincipals", Attribute::RequestPrincipal),
    ("serviceAccounts", "notServiceAccounts", Attribute::ServiceAccount),
    ("trustDomains", "notTrustDomains", Attribute::TrustDomain),
    ("namespaces", "notNamespaces", Attribute::Namespace),
    ("remoteIpBlocks", "notRemoteIpBlocks", Attribute::RemoteIp),
    ("ipBlocks", "notIpBlocks", Attribute::SourceIp),
];

pub(crate) const OPERATION: &[Field] = &[
    ("hosts", "notHosts", Attribute::Host),
    ("methods", "notMethods", Attribute::Method),
    ("paths", "notPaths", Attribute::Path),
    ("ports", "notPorts", Attribute::Port),
];

/// The `when` keys without brackets.
pub(crate) const KEYS: &[(&str, Attribute)] = &[
    ("source.ip", Attribute::SourceIp),
    ("remote.ip", Attribute::RemoteIp),
    ("source.namespace", Attribute::Namespace),
    ("source.principal", Attribute::Principal),
    ("source.serviceAccount", Attribute::ServiceAccount),
    ("source.trustDomain", Attribute::TrustDomain),
    ("request.auth.principal", Attribute::RequestPrincipal),
    ("request.auth.audiences", Attribute::Audiences),
    ("request.auth.presenter", Attribute::Presenter),
    ("destination.ip", Attribute::DestinationIp),
    ("destination.port", Attribute::Port),
    ("connection.sni", Attribute::Sni),
];
pub(crate) const HEADERS: &str = "request.headers";
pub(crate) const CLAIMS: &str = "request.auth.claims";

pub(super) fn read(meta: ObjectMeta, document: Cursor) -> AuthorizationPolicy {
    let spec = document.get("spec");
    spec.only(&["selector", "targetRef", "targetRefs", "action", "provider", "rules"]);
    let action = spec.get("action").keyword().unwrap_or(Action::Allow);
    let provider = spec.get("provider").only(&["name"]).get("name");
    let provider = meta::identifier(provider)
        .filter(|name| !name.is_empty())
        .map(|name| provider.spanned(name.into()));
    let rules = spec.get("rules");
    at_most(512, rules.list().len(), rules);
    let policy = AuthorizationPolicy {
        meta,
        attachment: meta::attachment(spec),
        action,
        provider,
        dry_run: meta::dry_run(document).is_some_and(|annotation| dry_run(annotation, action)),
        rules: rules.list().map(rule).collect(),
    };
    admission::check_policy(&policy, spec);
    policy
}

fn dry_run(annotation: Cursor, action: Action) -> bool {
    if matches!(action, Action::Audit | Action::Custom) {
        annotation.reject(format!("`istio.io/dry-run` is not supported with action {action}"));
    }
    match annotation.rendered().unwrap_or_default() {
        "1" | "t" | "T" | "TRUE" | "true" | "True" => return true,
        "0" | "f" | "F" | "FALSE" | "false" | "False" => {}
        other => annotation.reject(format!(
            "`istio.io/dry-run` must be \"true\" or \"false\", not {}",
            quoted(other)
        )),
    }
    false
}

fn rule(item: Cursor) -> Rule {
    item.only(&["from", "to", "when"]);
    at_most(512, item.get("from").list().len(), item.get("from"));
    let mut when: Vec<_> = item.get("when").list().map(condition).collect();
    if !item.is_present() {
        let help = "write `{}` for a rule that matches everything";
        item.reader.reject(item.diagnostic("a rule is null").help(help));
        // Istio skips the rule and keeps the others' indexes, as it does for an unknown key.
        when.push(constraint(Attribute::Unknown, "", item, [item, item]));
    }
    Rule {
        from: clauses(item.get("from"), "source", SOURCE),
        to: clauses(item.get("to"), "operation", OPERATION),
        when,
        span: item.span(),
    }
}

/// An empty list matches everything, and is admitted: `ValidateAuthorizationPolicy` in
/// istio/pkg/config/validation/validation.go tests for one, but it is decoded as an absent list.
fn clauses(list: Cursor, key: &'static str, fields: &[Field]) -> Vec<Clause> {
    list.list().map(|entry| clause(entry, key, fields)).collect()
}

fn clause(entry: Cursor, key: &'static str, fields: &[Field]) -> Clause {
    let errors = entry.reader.error_count();
    let body = entry.only(&[key]).get(key).unique();
    for written in body.entries().filter(|written| !is_in(fields, written.name)) {
        let elsewhere = [(SOURCE, "from: source"), (OPERATION, "to: operation")];
        match elsewhere.iter().find(|(fields, _)| is_in(fields, written.name)) {
            Some((_, place)) => written.reader.report(
                Diagnostic::at(
                    &written.key_span(),
                    format!("unknown key `{}` in `{key}`", written.name),
                )
                .help(format!("move it under `{place}`")),
            ),
            None => written.unknown(
                &fields
                    .iter()
                    .flat_map(|(name, negation, _)| [*name, *negation])
                    .collect::<Vec<_>>(),
            ),
        }
    }
    admission::check_accounts_stand_alone(body);
    let mut constraints = Vec::new();
    for (name, negation, attribute) in fields {
        let lists = [body.get(name), body.get(negation)];
        if let Some(first) = lists.into_iter().find(|list| list.list().len() > 0) {
            constraints.push(constraint(attribute.clone(), name, first, lists));
        }
    }
    if constraints.is_empty() && entry.reader.error_count() == errors {
        body.reject(format!("`{key}` is missing or has no value"));
    }
    Clause { constraints }
}

fn is_in(fields: &[Field], key: &str) -> bool {
    fields.iter().any(|(name, negation, _)| key == *name || key == *negation)
}

fn constraint(attribute: Attribute, key: &str, at: Cursor, lists: [Cursor; 2]) -> Constraint {
    let [values, not_values] = lists.map(|list| {
        let value = |item: Cursor| -> Option<Spanned<String>> {
            Some(item.spanned(if item.is_present() { item.string()? } else { "" }.into()))
        };
        list.list().filter_map(value).collect()
    });
    Constraint { attribute, key: key.into(), values, not_values, span: at.span() }
}

fn condition(item: Cursor) -> Constraint {
    let errors = item.reader.error_count();
    let key = item.only(&["key", "values", "notValues"]).get("key");
    let text = key.string().unwrap_or_default();
    let condition =
        constraint(attribute(text), text, key, [item.get("values"), item.get("notValues")]);
    if item.reader.error_count() > errors {
        return condition;
    }
    match condition.attribute {
        Attribute::Unknown if text.is_empty() => key.reject("a condition needs a `key`"),
        Attribute::Unknown => {
            let brackets = text.find('[').map_or("", |at| &text[at..]);
            let known = KEYS.iter().map(|(key, _)| *key).chain([HEADERS, CLAIMS]);
            let help = did_you_mean(text, known.map(|name| format!("{name}{brackets}")));
            let diagnostic = key.diagnostic(format!("unknown condition key {}", quoted(text)));
            key.reader.reject(Diagnostic { help, ..diagnostic });
        }
        Attribute::Malformed => {
            key.reject(format!("the key {} must end in `[NAME]`", quoted(text)))
        }
        _ => {}
    }
    if condition.values.is_empty() && condition.not_values.is_empty() {
        key.reject("a condition needs `values` or `notValues`");
    }
    condition
}

fn attribute(key: &str) -> Attribute {
    fn inside(brackets: &str) -> Option<&str> {
        brackets.strip_prefix('[')?.strip_suffix(']').filter(|name| !name.is_empty())
    }
    let bracketed = if let Some(rest) = key.strip_prefix(HEADERS) {
        inside(rest).map(|name| Attribute::Header(name.into()))
    } else if let Some(rest) = key.strip_prefix(CLAIMS) {
        inside(rest).map(|path| {
            // Brackets that do not nest properly are part of one claim's name.
            let nested = path.split("][").all(|name| !name.contains(['[', ']']));
            Attribute::Claim(if nested {
                path.split("][").map(String::from).collect()
            } else {
                vec![path.into()]
            })
        })
    } else if let Some(rest) =
        key.strip_prefix("experimental.").filter(|rest| rest.starts_with("envoy.filters."))
    {
        let (filter, brackets) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
        inside(brackets)
            .map(|key| Attribute::Experimental { filter: filter.into(), key: key.into() })
    } else {
        return KEYS
            .iter()
            .find(|(name, _)| *name == key)
            .map_or(Attribute::Unknown, |(_, attribute)| attribute.clone());
    };
    bracketed.unwrap_or(Attribute::Malformed)
}
