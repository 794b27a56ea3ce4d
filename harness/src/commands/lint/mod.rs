//! Istio's own validation, and the mistakes that it lets through.

mod accounts;
mod admission;
mod ambient;
mod baseline;
mod causes;
pub(super) mod command;
mod context;
mod dead;
mod elsewhere;
mod evidence;
mod excerpt;
mod finder;
mod finding;
mod identity;
mod jwt;
mod markdown;
mod meant;
mod plaintext;
mod ports;
mod redundant;
mod routes;
mod sarif;
mod selection;
mod values;
pub(crate) mod view;

use std::collections::{BTreeMap, HashSet};

use baseline::Baseline;
use context::LintContext;
use finder::WitnessFinder;
use finding::{Candidate, Finding};
pub(crate) use finding::{Id, Severity};

use crate::analysis::MeshPair;
use crate::input::load::Input;
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, Diagnostics};
use crate::model::{Keyword, Note, Omission};

/// How many findings of one id get a witness and a quoted line. Both take time, and nobody reads
/// more of one mistake.
const MAX_IN_FULL: usize = 100;

/// All that `lint` has to say of one input.
pub(crate) struct Outcome {
    /// By file and line.
    findings: Vec<Finding>,
    /// How many security objects were read.
    checked: usize,
    /// How many findings `meshverdict/ignore` silenced.
    silenced: usize,
    /// How many findings the baseline held.
    accepted: usize,
    /// How many of the baseline's entries are no longer found.
    mended: usize,
    /// Every finding, those that the baseline held included.
    all: Baseline,
    notes: Vec<Note>,
}

impl Outcome {
    pub fn reaches(&self, severity: Severity) -> bool {
        self.findings.iter().any(|finding| finding.severity >= severity)
    }
}

/// Lints an input that was loaded with its rejected objects.
pub(crate) fn lint(input: &Input, baseline: Option<&Baseline>) -> Result<Outcome, Diagnostics> {
    let unread = admission::unread(input);
    let checked = admission::objects(input).count() + unread.len();
    if checked == 0 {
        let help = "it takes AuthorizationPolicy, PeerAuthentication and RequestAuthentication";
        return Err(vec![Diagnostic::new("the input has nothing to lint").help(help)]);
    }
    let meshes = MeshPair::new(Mesh::build(input)?);
    let context = LintContext::new(input, &meshes.mesh, &unread);
    let finder = WitnessFinder::new(&meshes);
    let mut candidates = gather(&context, &finder);
    candidates.retain_mut(|Candidate { finding, evidence, .. }| {
        let Some(evidence) = evidence.take_if(|evidence| evidence.is_required) else {
            return true;
        };
        finding.witness = finder.find(&evidence);
        finding.witness.is_some()
    });
    let mut silenced = admission::silence(input, &mut candidates);
    let all = Baseline::of(&candidates);
    let (accepted, mended) =
        baseline.map(|baseline| baseline.apply(&mut candidates)).unwrap_or_default();
    let mut candidates = causes::merge(candidates);
    // A cause may be in another object than its effects.
    silenced += admission::silence(input, &mut candidates);

    let mut outcome = Outcome {
        findings: Vec::with_capacity(candidates.len()),
        checked,
        silenced,
        accepted,
        mended,
        all,
        notes: meshes.mesh.notes.clone(),
    };
    outcome.notes.iter_mut().for_each(|note| note.is_moot = meshes.mesh.is_moot(note));
    outcome.notes.extend(context.assumptions());
    let left_out = unread.iter().map(|(kind, id)| format!("{kind} {id}"));
    outcome
        .notes
        .extend((!unread.is_empty()).then(|| Note::about(Omission::UnreadableObject, left_out)));

    let mut sought = BTreeMap::<Id, usize>::new();
    for Candidate { mut finding, evidence, .. } in candidates {
        if let Some(evidence) = evidence {
            let count = sought.entry(finding.id).and_modify(|count| *count += 1).or_insert(1);
            finding.witness = (*count <= MAX_IN_FULL).then(|| finder.find(&evidence)).flatten();
        }
        outcome.findings.push(finding);
    }
    for (id, _) in sought.iter().filter(|(_, count)| **count > MAX_IN_FULL) {
        outcome.notes.push(Note::new(Omission::LaterWitnesses {
            finding: id.keyword(),
            after: MAX_IN_FULL,
        }));
    }
    Ok(outcome)
}

/// Runs every check, and puts what they find in the order of the files.
fn gather<'s>(context: &'s LintContext<'s>, finder: &WitnessFinder) -> Vec<Candidate<'s>> {
    let mut candidates = Vec::new();
    admission::rejections(context.input, &mut candidates);
    selection::selects_nothing(context, &mut candidates);
    selection::bad_providers(context, &mut candidates);
    let (issuers, mut pods) = (jwt::Issuers::new(context), identity::Pods::default());
    ports::peer_service_ports(context, &mut candidates);
    plaintext::servers_that_speak_first(context, &mut candidates);
    let (accounts, named_callers) =
        (accounts::Accounts::new(context), plaintext::NamedCallers::new(context));
    let index = redundant::Index::new(context);
    for rule_context in context.rules() {
        let before = candidates.len();
        values::check(rule_context, &mut candidates);
        ports::check(rule_context, &mut candidates);
        identity::invisible_fields(rule_context, &mut pods, &mut candidates);
        identity::plaintext_bypass(rule_context, &mut pods, &mut candidates);
        ambient::check(rule_context, finder, &mut candidates);
        if !ambient::is_only_at_ztunnel(rule_context) {
            jwt::check(rule_context, &issuers, &mut candidates);
        }
        jwt::dotted_claims(rule_context, &mut candidates);
        routes::check(rule_context, &context.routes, &mut candidates);
        accounts.check(rule_context, &mut candidates);
        candidates.extend(named_callers.open_to_plaintext(rule_context));
        // A warning that explains why the rule misses says more than that it is dead.
        let explained =
            candidates[before..].iter().any(|candidate| candidate.finding.id.explains_a_miss());
        if !explained {
            candidates.extend(
                dead::never_matches(rule_context).or_else(|| index.redundancy_of(rule_context)),
            );
        }
        candidates.extend(dead::stray_dash(rule_context));
    }
    ambient::bypasses(context, finder, &mut candidates);
    admission::warnings(context.input, &mut candidates);
    admission::unknown_ignores(context.input, &mut candidates);

    candidates.sort_by(|left, right| left.finding.order().cmp(&right.finding.order()));
    // What is wrong with a value that Istio rejects is beside the point.
    let mut rejected = HashSet::new();
    candidates.retain(|Candidate { finding, .. }| {
        let span = &finding.span;
        let place = (std::sync::Arc::as_ptr(&span.file), span.line, span.column);
        if finding.id == Id::Invalid {
            rejected.insert(place);
        }
        finding.id == Id::Invalid || !rejected.contains(&place)
    });
    candidates
}
