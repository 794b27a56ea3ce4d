//! What Istio's admission says, and the annotation that silences findings.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::context::{PEER_AUTHENTICATION, POLICY, REQUEST_AUTHENTICATION, SERVICE};
use super::finding::{Candidate, Id, Severity};
use crate::input::load::{AdmissionMessage, Input};
use crate::input::objects::{DENY_ON_TCP, Labels, ObjectMeta};
use crate::model::Keyword;
use crate::model::source::{Span, did_you_mean, quoted};

const IGNORE: &str = "meshverdict/ignore";

/// An object's kind and `NAMESPACE/NAME`.
pub(super) type Name<'i> = (&'static str, &'i str);

/// The security objects that were read, each with its kind.
pub(super) fn objects(input: &Input) -> impl Iterator<Item = (&'static str, &ObjectMeta)> {
    (input.policies.iter().map(|policy| (POLICY, &policy.meta)))
        .chain(input.peer_authentications.iter().map(|object| (PEER_AUTHENTICATION, &object.meta)))
        .chain(
            input
                .request_authentications
                .iter()
                .map(|object| (REQUEST_AUTHENTICATION, &object.meta)),
        )
}

/// The objects that are so malformed that the loader left them out.
pub(super) fn unread(input: &Input) -> BTreeSet<Name<'_>> {
    let mut names: BTreeSet<_> =
        input.rejections.iter().map(|rejection| (rejection.kind, &*rejection.id)).collect();
    for (kind, meta) in objects(input) {
        names.remove(&(kind, &*meta.id));
    }
    names
}

fn candidate<'s>(id: Id, message: &AdmissionMessage) -> Candidate<'s> {
    let AdmissionMessage { kind, id: object, diagnostic, .. } = message;
    let span = diagnostic.span.clone().unwrap_or_else(|| Span {
        file: crate::model::source::SourceFile::new(&**object, ""),
        line: 1,
        column: 1,
        width: 0,
    });
    let fix =
        diagnostic.help.as_deref().unwrap_or("correct or remove it, or Istio rejects the object");
    Candidate::new(id, (kind, object), &span, &diagnostic.message, fix)
}

pub(super) fn rejections(input: &Input, candidates: &mut Vec<Candidate>) {
    candidates.extend(input.rejections.iter().map(|rejection| candidate(Id::Invalid, rejection)));
}

/// Istio's warnings, but for those that a finding among `candidates` makes more exactly.
pub(super) fn warnings(input: &Input, candidates: &mut Vec<Candidate>) {
    let place = |span: &Span| (Arc::as_ptr(&span.file), span.line, span.column);
    let cutting = candidates
        .iter()
        .map(|candidate| &candidate.finding)
        .filter(|finding| [Id::DenyCutsTcp, Id::AmbientHttpField].contains(&finding.id));
    let cutting: HashSet<_> =
        cutting.map(|finding| (finding.object.clone(), finding.rule)).collect();
    let cutting_policies: HashSet<_> = cutting.iter().map(|cut| &cut.0).collect();
    let policies =
        input.policies.iter().filter(|policy| cutting_policies.contains(&policy.meta.id));
    let told: HashSet<_> = policies
        .flat_map(|policy| {
            let cuts = |index| cutting.contains(&(policy.meta.id.clone(), Some(index)));
            let rules = policy.rules.iter().enumerate();
            rules.filter(move |(index, _)| cuts(*index)).map(|(_, rule)| place(&rule.span))
        })
        .collect();

    for warning in &input.warnings {
        let mut candidate = candidate(Id::AdmissionWarning, warning);
        if warning.diagnostic.message == DENY_ON_TCP {
            if told.contains(&place(&candidate.finding.span)) {
                continue;
            }
            candidate.finding.message.push_str(", although it cuts none by accident");
            candidate.finding.fix = "to quiet Istio, name `ports` in the rule's `operation`".into();
        } else if warning.diagnostic.message.contains("`jwks`") {
            // Whoever can read the object can sign tokens.
            candidate = candidate.graded(Severity::Warning);
        }
        candidates.push(candidate);
    }
}

fn listed(annotations: &Labels) -> impl Iterator<Item = &str> {
    let words = annotations.get(IGNORE).into_iter().flat_map(|list| list.split(','));
    words.map(str::trim).filter(|word| !word.is_empty())
}

pub(super) fn unknown_ignores(input: &Input, candidates: &mut Vec<Candidate>) {
    let ids = || Id::ALL.iter().map(|id| id.keyword());
    for (kind, meta) in objects(input) {
        for word in listed(&meta.annotations).filter(|word| Id::from_keyword(word).is_none()) {
            let message = format!("`{IGNORE}` lists {}, which is no finding's id", quoted(word));
            let fix = did_you_mean(word, ids()).unwrap_or_else(|| {
                format!(
                    "list ids with commas between them: {}",
                    ids().collect::<Vec<_>>().join(", ")
                )
            });
            candidates.push(Candidate::new(
                Id::UnknownIgnore,
                (kind, &meta.id),
                &meta.span,
                message,
                fix,
            ));
        }
    }
}

/// Drops the findings that their objects ask to have ignored, and counts them.
pub(super) fn silence(input: &Input, candidates: &mut Vec<Candidate>) -> usize {
    let services = input.services.iter().map(|service| (SERVICE, &service.meta));
    let read =
        objects(input).chain(services).map(|(kind, meta)| ((kind, &*meta.id), &meta.annotations));
    let rejected = input
        .rejections
        .iter()
        .map(|rejection| ((rejection.kind, &*rejection.id), &*rejection.annotations));
    let wishes: HashMap<_, HashSet<_>> = (read.chain(rejected))
        .filter(|(_, annotations)| annotations.contains_key(IGNORE))
        .map(|(name, annotations)| {
            (name, listed(annotations).filter_map(Id::from_keyword).collect())
        })
        .collect();
    let before = candidates.len();
    candidates.retain(|Candidate { finding, .. }| {
        !wishes.get(&(finding.kind, &*finding.object)).is_some_and(|ids| ids.contains(&finding.id))
    });
    before - candidates.len()
}
