//! Every field and `when` key has a case in which it decides both ways.

use std::collections::{BTreeSet, HashSet};

use super::prepare_all;
use crate::check::PreparedCase;
use crate::input::load::{Loader, Options};
use crate::input::objects::{
    Action, Attribute, AuthorizationPolicy, CLAIMS, Constraint, HEADERS, KEYS, OPERATION, Rule,
    SOURCE,
};
use crate::mesh::Mesh;
use crate::model::DEFAULT_ENVOY;
use crate::predict::{Attributes, FilterResult, Predictor, RuleResult, is_http_only, rbac};

/// A field or key as the positive form spells it, whether it is negated, and whether on HTTP.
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

/// Whether the constraint's values alone, or its negated ones alone, admit `view`.
fn half_admits(
    mesh: &Mesh,
    rule: &rbac::Rule,
    of: &Constraint,
    negated: bool,
    attributes: &Attributes,
) -> bool {
    let mut half = of.clone();
    if negated { &mut half.values } else { &mut half.not_values }.clear();
    let rules = vec![Rule { from: vec![], to: vec![], when: vec![half], span: of.span.clone() }];
    let alone = AuthorizationPolicy { rules, action: Action::Deny, ..rule.policy.clone() };
    rbac::Rule::all(&alone, &mesh.config).all(|rule| rule.matches(attributes))
}

/// The uses for which one probe with a written expectation matches a rule, and another misses the
/// same rule for that reason only. The conformance tests hold these predictions to Envoy.
fn shown_by(PreparedCase { mesh, plan, .. }: &PreparedCase) -> BTreeSet<Use> {
    let predictor = Predictor::new(mesh, &DEFAULT_ENVOY);
    let (mut hits, mut misses) = (HashSet::new(), HashSet::new());
    let mut note = |rule: &rbac::Rule, attributes: &Attributes| {
        let (matched, constraints) = match rule.evaluate(attributes) {
            RuleResult::Matches => (true, rule.written.constraints().collect()),
            RuleResult::Misses(failed) if failed.len() == 1 => (false, failed),
            _ => return,
        };
        for it in constraints {
            for (negated, values) in [(false, &it.values), (true, &it.not_values)] {
                if !values.is_empty() && half_admits(mesh, rule, it, negated, attributes) == matched
                {
                    let name = it.key.split('[').next().unwrap().to_owned();
                    let found =
                        (std::ptr::from_ref(it), (name, negated, attributes.http.is_some()));
                    if matched { &mut hits } else { &mut misses }.insert(found);
                }
            }
        }
    };
    for planned in plan.probes.iter().filter(|it| it.expectation(&DEFAULT_ENVOY).is_some()) {
        for hop in predictor.predict(&planned.probe).hops {
            for step in &hop.steps {
                let FilterResult::Rules { set, matched, .. } = step else { continue };
                // Beside the rule that Envoy names, the others' fates do not show.
                match matched {
                    Some(rule) => note(rule, &hop.attributes),
                    None => set.rules.iter().for_each(|rule| note(rule, &hop.attributes)),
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
