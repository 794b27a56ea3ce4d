//! Every policy field and `when` key has a case in which it makes a rule match, and one in which it
//! makes the rule miss.

use std::collections::{BTreeSet, HashSet};

use super::prepare_all;
use crate::check::PreparedCase;
use crate::input::load::{Loader, Options};
use crate::input::objects::{
    Action, Attribute, AuthorizationPolicy, CLAIMS, Constraint, HEADERS, KEYS, OPERATION, Rule,
    SOURCE,
};
use crate::mesh::Mesh;
use crate::model::Versions;
use crate::predict::{Attributes, FilterResult, Predictor, RuleResult, is_http_only, rbac};

/// The name of a field or key without its `not`, whether it is negated, and whether the filter
/// chain is HTTP.
type Use = (String, bool, bool);

/// `experimental.*` keys are left out: no probe can set them.
fn required() -> BTreeSet<Use> {
    let fields =
        SOURCE.iter().chain(OPERATION).map(|(name, _, attribute)| (*name, attribute.clone()));
    let bracketed = [(HEADERS, Attribute::Header("".into())), (CLAIMS, Attribute::Claim(vec![]))];
    let mut uses = BTreeSet::new();
    for (name, attribute) in fields.chain(KEYS.iter().cloned()).chain(bracketed) {
        for (negated, http) in [(false, true), (true, true), (false, false), (true, false)] {
            uses.extend((http || !is_http_only(&attribute)).then(|| (name.into(), negated, http)));
        }
    }
    uses
}

/// Whether the request matches the constraint's `values` alone or, if `negated`, its `notValues`
/// alone.
fn half_matches(
    mesh: &Mesh,
    rule: &rbac::Rule,
    constraint: &Constraint,
    negated: bool,
    attributes: &Attributes,
) -> bool {
    let mut half = constraint.clone();
    if negated { &mut half.values } else { &mut half.not_values }.clear();
    let rules =
        vec![Rule { from: vec![], to: vec![], when: vec![half], span: constraint.span.clone() }];
    let alone = AuthorizationPolicy { rules, action: Action::Deny, ..rule.policy.clone() };
    rbac::Rule::all(&alone, &mesh.config).all(|rule| rule.matches(attributes))
}

/// The uses for which one probe with a written expectation matches a rule, and another misses the
/// same rule for that reason only. The conformance tests check these predictions on Envoy.
fn shown_by(PreparedCase { mesh, plan, .. }: &PreparedCase) -> BTreeSet<Use> {
    let predictor = Predictor::new(mesh, &Versions::DEFAULT);
    let (mut hits, mut misses) = (HashSet::new(), HashSet::new());
    let mut note = |rule: &rbac::Rule, attributes: &Attributes| {
        let (matched, constraints) = match rule.evaluate(attributes) {
            RuleResult::Matches => (true, rule.written.constraints().collect()),
            RuleResult::Misses(failed) if failed.len() == 1 => (false, failed),
            _ => return,
        };
        for constraint in constraints {
            for (negated, values) in [(false, &constraint.values), (true, &constraint.not_values)] {
                if !values.is_empty()
                    && half_matches(mesh, rule, constraint, negated, attributes) == matched
                {
                    let name = constraint.key.split('[').next().unwrap().to_owned();
                    let found = (
                        std::ptr::from_ref(constraint),
                        (name, negated, attributes.http.is_some()),
                    );
                    if matched { &mut hits } else { &mut misses }.insert(found);
                }
            }
        }
    };
    for planned in
        plan.probes.iter().filter(|planned| planned.expectation(&Versions::DEFAULT).is_some())
    {
        for hop in predictor.predict(&planned.probe).hops {
            for step in &hop.steps {
                let FilterResult::Rules { set, matched, .. } = step else { continue };
                // If a rule matches, Envoy's log says nothing about the other rules.
                match matched {
                    Some(rule) => note(rule, &hop.attributes),
                    None => set.rules().iter().for_each(|rule| note(rule, &hop.attributes)),
                }
            }
        }
    }
    hits.intersection(&misses).map(|(_, shown)| shown.clone()).collect()
}

#[test]
fn every_field_and_key_both_matches_and_misses_in_some_case() {
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/cases");
    let cases = prepare_all(&Loader::new(Options::default()), &[cases.into()]).unwrap();
    let shown = cases.iter().flat_map(shown_by).collect();
    let describe = |(name, negated, http): &Use| {
        let form = if *negated { "negated " } else { "" };
        format!("{form}{name} on {}", if *http { "HTTP" } else { "TCP" })
    };
    let missing: Vec<_> = required().difference(&shown).map(describe).collect();
    assert!(missing.is_empty(), "no case shows:\n{}", missing.join("\n"));
}
