//! `metadata`, selectors and `targetRefs`.

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::admission::{at_most, no_longer_than};
use super::{ObjectKind, is_dns_label, is_dns_name};
use crate::input::objects::{Attachment, Labels, ObjectMeta, TargetRef};
use crate::input::yaml::Cursor;
use crate::model::source::{Diagnostic, quoted};

const METADATA: &[&str] = &[
    "name",
    "namespace",
    "labels",
    "annotations",
    "creationTimestamp",
    "generateName",
    "uid",
    "resourceVersion",
    "generation",
    "selfLink",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "ownerReferences",
    "finalizers",
    "managedFields",
    "clusterName",
];

/// Repeats the whole object, and is never read.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(super) fn read(document: Cursor, kind: ObjectKind, default_namespace: &str) -> ObjectMeta {
    let metadata = document.get("metadata");
    if kind.is_security() {
        metadata.only(METADATA)
    } else {
        metadata.spelt(METADATA)
    };
    let name = metadata.get("name").or(metadata.get("generateName"));
    if kind.name != "IstioOperator" {
        name.required();
    }
    let namespace = metadata.get("namespace");
    let name_text = identifier(name).unwrap_or_default();
    let namespace_text = identifier(namespace).filter(|text| !text.is_empty());
    if name.name == "name" && name.as_text() == Some(name_text) && !is_dns_name(name_text) {
        reject_name(name, "`-` and `.`");
    }
    if namespace_text.is_some_and(|text| !is_dns_label(text)) {
        reject_name(namespace, "and `-`");
    }
    if kind.is_security() {
        metadata.get("labels").entries().for_each(check_label);
        let annotations = metadata.get("annotations").entries();
        annotations.chain([name, namespace]).for_each(Cursor::insist_on_string);
    }
    let namespace = match kind.name {
        "Namespace" => name_text,
        _ => namespace_text.unwrap_or(default_namespace),
    };
    ObjectMeta {
        namespace: namespace.into(),
        name: name_text.into(),
        id: format!("{namespace}/{name_text}").into(),
        labels: labels(metadata.get("labels")),
        annotations: annotations(metadata.get("annotations")),
        created: timestamp(metadata.get("creationTimestamp")),
        span: name.span(),
    }
}

/// The metadata of an object of a kind that is not read. What has the wrong shape is left out.
pub(crate) fn unchecked(document: Cursor, default_namespace: &str) -> ObjectMeta {
    let metadata = document.peek("metadata");
    let name = metadata.peek("name").or(metadata.peek("generateName"));
    let name_text = name.as_text().unwrap_or_default();
    let namespace = metadata.peek("namespace").as_text().filter(|text| !text.is_empty());
    let namespace = namespace.unwrap_or(default_namespace);
    let pairs = |key| {
        let map = Some(metadata.peek(key)).filter(|map| map.is_map());
        let entries = map.into_iter().flat_map(Cursor::entries);
        let kept = entries.filter(|entry| entry.name != LAST_APPLIED);
        kept.filter_map(|entry| Some((entry.name.into(), entry.as_text()?.into()))).collect()
    };
    let created = metadata.peek("creationTimestamp").as_text();
    ObjectMeta {
        namespace: namespace.into(),
        name: name_text.into(),
        id: format!("{namespace}/{name_text}").into(),
        labels: pairs("labels"),
        annotations: pairs("annotations"),
        created: created.and_then(seconds_since_1970),
        span: name.span(),
    }
}

/// The API server takes no object with a label whose name or value is malformed.
fn check_label(label: Cursor) {
    let is_word = |text: &str| {
        let inner = text.trim_matches(['-', '_', '.']);
        text.len() <= 63
            && inner == text
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let (prefix, name) = label
        .name
        .split_once('/')
        .map_or((None, label.name), |(prefix, name)| (Some(prefix), name));
    let is_key = !name.is_empty() && is_word(name) && prefix.is_none_or(is_dns_name);
    // A template is reported as one.
    let is_value = label.as_text().is_none_or(|text| is_word(text) || text.contains("{{"));
    if !is_key || !is_value {
        let help =
            "use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";
        label.reader.reject(
            label.diagnostic(format!("the label {} is not valid", quoted(label.name))).help(help),
        );
    }
}

fn reject_name(name: Cursor, marks: &str) {
    let text = quoted(name.as_text().unwrap_or_default());
    let help = format!("use lower-case letters, digits, {marks}");
    name.reader.reject(name.diagnostic(format!("{text} is not a valid {}", name.name)).help(help));
}

/// A name that ends up in certificates, counters and Envoy's log.
pub(super) fn identifier(item: Cursor<'_>) -> Option<&str> {
    let text = item.rendered()?;
    if text.contains(char::is_control) {
        item.report(format!("{} has a control character", quoted(item.name)));
        return None;
    }
    Some(text)
}

pub(super) fn labels(map: Cursor) -> Labels {
    map.insist_on_text_keys()
        .entries()
        .map(|label| (label.name.into(), label.string().unwrap_or_default().into()))
        .collect()
}

/// Unlike labels they may hold templates, which other tools fill in later.
pub(super) fn annotations(map: Cursor) -> Labels {
    let kept = map.entries().filter(|annotation| annotation.name != LAST_APPLIED);
    kept.map(|annotation| (annotation.name.into(), annotation.text().unwrap_or_default().into()))
        .collect()
}

fn timestamp(item: Cursor) -> Option<i64> {
    let parsed = seconds_since_1970(item.rendered()?);
    if parsed.is_none() {
        item.report_with("`creationTimestamp` is not a time", "write it as 2026-01-31T12:00:00Z");
    }
    parsed
}

fn seconds_since_1970(text: &str) -> Option<i64> {
    OffsetDateTime::parse(text, &Rfc3339).ok().map(OffsetDateTime::unix_timestamp)
}

/// A security object's `selector`.
pub(super) fn selector(selector: Cursor) -> Labels {
    let map = selector.only(&["matchLabels"]).get("matchLabels").unique().insist_on_text_keys();
    let mut labels = Labels::new();
    for label in map.entries() {
        // Kubernetes would drop a null, and the selector would then reach further.
        let value = label.required().string().unwrap_or_default();
        if label.name.is_empty() {
            label.reader.reject(Diagnostic::at(&label.key_span(), "a selector's key is empty"));
        }
        if label.name.contains('*') || value.contains('*') {
            let help = "leave the label out to select every value";
            label.reader.reject(label.diagnostic("a selector takes no wildcard").help(help));
        }
        no_longer_than(63, label);
        labels.insert(label.name.into(), value.into());
    }
    at_most(4096, labels.len(), map);
    if selector.is_present() && labels.is_empty() {
        let message = "the selector has no labels, so it selects every workload";
        selector.reader.warn(selector.diagnostic(message).help("add `matchLabels`, or remove it"));
    }
    labels
}

pub(super) fn attachment(spec: Cursor) -> Attachment {
    let (labels, many, one) = (spec.get("selector"), spec.get("targetRefs"), spec.get("targetRef"));
    at_most(16, many.list().len(), many);
    let mut targets: Vec<_> = many.list().map(|item| target(item.required())).collect();
    // The CRD asks only whether the fields are there, so an empty list counts.
    let mut written = [labels, many, one].into_iter().filter_map(Cursor::present);
    let first = written.next();
    if let Some(second) = written.next() {
        second.reject("only one of `selector`, `targetRef` and `targetRefs` may be set");
    }
    let first = first.filter(|first| !first.is_list() || !targets.is_empty());
    let older = one.present().map(target);
    if targets.is_empty() {
        targets.extend(older);
    }
    Attachment { selector: selector(labels), targets, span: first.map(Cursor::key_span) }
}

fn target(item: Cursor) -> TargetRef {
    item.only(&["group", "kind", "name", "namespace"]);
    let text = |key| item.get(key).string().unwrap_or_default();
    let (group, kind, name) = (text("group"), text("kind"), text("name"));
    if name.is_empty() {
        item.get("name").reject("a target needs a `name`");
    }
    if !text("namespace").is_empty() {
        item.get("namespace").reject("a target takes no `namespace`: it is in the policy's own");
    }
    no_longer_than(253, item.get("name"));
    let target = TargetRef { group: group.into(), kind: kind.into(), name: name.into() };
    if !target.is_supported() {
        let message = format!("a target cannot be {} of group {}", quoted(kind), quoted(group));
        let help = "use Gateway or GatewayClass of gateway.networking.k8s.io, ServiceEntry of networking.istio.io, or Service";
        item.reader.reject(item.get("kind").diagnostic(message).help(help));
    }
    target
}

/// The dry-run annotation, if it is there.
pub(super) fn dry_run(document: Cursor<'_>) -> Option<Cursor<'_>> {
    document
        .get("metadata")
        .get("annotations")
        .entries()
        .filter(|annotation| annotation.name == "istio.io/dry-run")
        .last()
}

/// An [`identifier`] that is not empty.
pub(super) fn owned(item: Cursor) -> Option<String> {
    identifier(item).filter(|text| !text.is_empty()).map(String::from)
}
