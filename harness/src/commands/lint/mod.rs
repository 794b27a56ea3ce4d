//! Istio's own validation, and the mistakes that it lets through.

mod admission;
pub(super) mod command;
mod cover;
mod dead;
mod excerpt;
mod finding;
mod identity;
mod jwt;
mod ports;
mod selection;
mod shadow;
mod sketch;
mod survey;
mod values;
pub(crate) mod view;
mod witness;

use std::collections::{BTreeMap, HashSet};

pub(crate) use finding::Severity;
use finding::{Finding, Id, Lead};
use survey::Survey;
use witness::Search;

use crate::input::load::Input;
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, Diagnostics};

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
    assumptions: Vec<String>,
    ignored: Vec<String>,
}

impl Outcome {
    pub fn reaches(&self, severity: Severity) -> bool {
        self.findings.iter().any(|finding| finding.severity >= severity)
    }
}

/// Lints an input that was loaded with its rejected objects.
pub(crate) fn lint(input: &Input) -> Result<Outcome, Diagnostics> {
    let unread = admission::unread(input);
    let checked = admission::objects(input).count() + unread.len();
    if checked == 0 {
        let help = "it takes AuthorizationPolicy, PeerAuthentication and RequestAuthentication";
        return Err(vec![Diagnostic::new("the input holds nothing to lint").help(help)]);
    }
    let mesh = Mesh::build(input)?;
    let survey = Survey::new(input, &mesh, &unread);
    let mut leads = gather(&survey);
    let search = Search::new(&mesh);
    leads.retain_mut(|lead| search.confirms(lead));
    let silenced = admission::silence(input, &mut leads);

    let mut outcome = Outcome {
        findings: Vec::with_capacity(leads.len()),
        checked,
        silenced,
        assumptions: mesh.assumptions.clone(),
        ignored: mesh.ignored.clone(),
    };
    outcome.assumptions.extend(survey.assumptions());
    let left_out = unread.iter().map(|(kind, id)| format!("{kind} {id}, which cannot be read"));
    outcome.ignored.extend(left_out);

    let mut sought = BTreeMap::<Id, usize>::new();
    for Lead { mut finding, quest } in leads {
        if let Some(quest) = quest {
            let count = sought.entry(finding.id).and_modify(|it| *it += 1).or_insert(1);
            finding.witness = (*count <= MAX_IN_FULL).then(|| search.find(&quest)).flatten();
        }
        outcome.findings.push(finding);
    }
    for (id, _) in sought.iter().filter(|(_, count)| **count > MAX_IN_FULL) {
        outcome.ignored.push(format!("witnesses for {id} after the first {MAX_IN_FULL}"));
    }
    Ok(outcome)
}

/// Runs every check, and puts what they find in the order of the files.
fn gather<'s>(survey: &'s Survey<'s>) -> Vec<Lead<'s>> {
    let mut leads = Vec::new();
    admission::rejections(survey.input, &mut leads);
    selection::selects_nothing(survey, &mut leads);
    selection::bad_providers(survey, &mut leads);
    let (issuers, mut pods) = (jwt::Issuers::new(survey), identity::Pods::default());
    let shadows = shadow::Index::new(survey);
    for site in survey.sites() {
        let before = leads.len();
        values::check(site, &mut leads);
        ports::check(site, &mut leads);
        identity::invisible_fields(site, &mut pods, &mut leads);
        identity::plaintext_bypass(site, &mut pods, &mut leads);
        jwt::check(site, &issuers, &mut leads);
        // A warning that explains why the rule misses says more than that it is dead.
        let explained = leads[before..].iter().any(|lead| lead.finding.id.explains_a_miss());
        if !explained {
            leads.extend(dead::never_matches(site).or_else(|| shadows.shadow_of(site)));
        }
        leads.extend(dead::stray_dash(site));
    }
    admission::warnings(survey.input, &mut leads);
    admission::unknown_ignores(survey.input, &mut leads);

    leads.sort_by(|left, right| left.finding.order().cmp(&right.finding.order()));
    // What is wrong with a value that Istio rejects is beside the point.
    let mut rejected = HashSet::new();
    leads.retain(|Lead { finding, .. }| {
        let span = &finding.span;
        let place = (std::sync::Arc::as_ptr(&span.file), span.line, span.column);
        if finding.id == Id::Invalid {
            rejected.insert(place);
        }
        finding.id == Id::Invalid || !rejected.contains(&place)
    });
    leads
}
