//! How answers are compared, as tables of made-up answers.

use std::sync::Arc;

use rstest::rstest;

use super::Field::*;
use super::Status::*;
use super::*;
use crate::input::load::{CaseFile, Loader, Options};
use crate::model::{self, Answer, Counters, Keyword, RuleRef};
use crate::model::{EnvoyVersion, Fault, FaultKind, Observation, WorkloadId};

const POLICY: &str = "
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: p}
spec: {rules: [{}, {}]}";
const COUNTER: &str = "tcp.rbac.denied";

/// A case of one probe with these request keys and top-level lines.
fn prepared(keys: &str, more: &str) -> Arc<PreparedCase> {
    let text =
        format!("workloads: {{a: {{}}}}\nrequests: [{{from: n/x, to: a, {keys}}}]\n{more}{POLICY}");
    let file = CaseFile::in_memory("case", "check.case.yaml", text);
    Arc::new(crate::check::prepare(&Loader::new(Options::default()), &file).unwrap())
}

/// A verdict, then `key=value` for each field that is set.
fn observation(words: &str) -> Observation {
    let value =
        |key: &str| words.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='));
    let rule = |index: &str| RuleRef { policy: "default/p".into(), index: index.parse().unwrap() };
    let answer = Answer {
        simulated: None,
        verdict: model::Verdict::from_keyword(words.split(' ').next().unwrap()).unwrap(),
        status: value("status").map(|status| status.parse().unwrap()),
        grpc_status: value("grpcStatus").map(|status| status.parse().unwrap()),
        rule: value("rule").map(rule),
        dry_run: model::DryRun::from_keyword(value("dryRun").unwrap_or("none")).unwrap(),
        audit: value("audit").is_some(),
        authorizer_called: value("authorizerCalled").is_some(),
        at: value("at").map(Into::into),
        hops: Vec::from_iter(value("hops").map(|name| model::Hop {
            workload: name.into(),
            port: 80,
            is_outbound: false,
            rewrote: Default::default(),
        })),
        reaches: value("reaches").map(Into::into),
        arrival: None,
        obstacle: value("obstacle").and_then(model::Obstacle::from_keyword),
    };
    let text = |key| value(key).map(Into::into);
    Observation {
        answer,
        body: text("body"),
        detail: text("detail"),
        entry: text("entry"),
        links: Vec::new(),
    }
}

fn totals(total: u64) -> Counters {
    Counters::from_iter((total > 0).then(|| ((WorkloadId(0), COUNTER.to_owned()), total)))
}

/// The outcome on Envoy `1.MINOR.0`. What is observed may be `timeout`.
fn outcome(
    prepared: &Arc<PreparedCase>,
    minor: u64,
    (predicted, observed): (&str, &str),
    counted: (u64, u64),
) -> CaseOutcome {
    let observed = match FaultKind::from_keyword(observed) {
        Some(kind) => Err(Arc::new(Fault::new(kind, "no reply"))),
        None => Ok(Arc::new(observation(observed))),
    };
    let answers = vec![Some(Arc::new(observation(predicted).answer))];
    let predicted =
        Predictions { answers, counters: Some(totals(counted.0)), ..Default::default() };
    let observations = Some((vec![observed], Ok(totals(counted.1))));
    CaseOutcome::judge(
        prepared.clone(),
        model::Versions { envoy: EnvoyVersion::new(1, minor, 0), ..model::Versions::DEFAULT },
        predicted,
        observations,
    )
}

/// The differences among Envoys 1.1.0, 1.2.0 and so on, each with its answer and its counter's
/// predicted and observed totals.
fn differences(keys: &str, envoys: &[(&str, (u64, u64))]) -> Differences {
    let prepared = prepared(keys, "");
    let run = |(minor, (observed, counted)): (u64, &(&str, _))| {
        let cases = vec![outcome(&prepared, minor, ("allow", observed), *counted)];
        RunOutcome { programs: Default::default(), cases }
    };
    Differences::of(&(1..).zip(envoys).map(run).collect::<Vec<_>>()).unwrap()
}

#[rstest]
#[case::verdict("deny", "deny status=403", &[])]
#[case::other_verdict("deny", "refused", &[Verdict])]
#[case::blocked("blocked", "bad-token", &[])]
#[case::normalization("blocked", "bad-request obstacle=configuration", &[])]
#[case::codec("blocked", "bad-request obstacle=unparsable", &[Verdict])]
#[case::not_blocked("blocked", "allow", &[Verdict])]
#[case::no_status("{status: 403}", "deny", &[Status])]
#[case::grpc("{status: 200, grpcStatus: 7}", "deny status=200 grpcStatus=16", &[GrpcStatus])]
#[case::policy("{policy: p, rule: 1}", "allow rule=1", &[])]
#[case::other_rule("{policy: p, rule: 1}", "allow rule=0", &[Rule])]
#[case::no_policy("{policy: none}", "deny", &[])]
#[case::a_policy_after_all("{policy: none}", "deny rule=0", &[Policy])]
#[case::none_after_all("{policy: p}", "deny", &[Policy])]
#[case::dry_run("{dryRun: allow}", "allow", &[DryRun])]
#[case::false_is_asked_too(
    "{audit: false, authorizerCalled: false}",
    "allow audit=1 authorizerCalled=1",
    &[Audit, AuthorizerCalled]
)]
#[case::at("{at: a}", "deny at=b", &[At])]
fn an_expectation_asks(#[case] expect: &str, #[case] answer: &str, #[case] unmet: &[Field]) {
    let case = outcome(&prepared(&format!("expect: {expect}"), ""), 1, (answer, answer), (0, 0));
    assert_eq!(case.probe(0).unmet(), unmet);
    assert_eq!(case.passed(), unmet.is_empty());
}

#[rstest]
#[case::wording("deny", "deny body=no detail=no", &[])]
#[case::verdict("deny", "refused", &[Verdict])]
#[case::statuses("deny status=403", "deny status=200 grpcStatus=7", &[Status, GrpcStatus])]
#[case::rule("deny rule=0", "deny rule=1", &[Rule])]
#[case::obstacle("bad-request obstacle=configuration", "bad-request obstacle=unparsable", &[Obstacle])]
#[case::no_rule("deny rule=0", "deny", &[Policy, Rule])]
#[case::an_entry_names_no_rule("deny rule=0", "deny entry=mine", &[])]
#[case::an_entry_excuses_no_verdict("deny rule=0", "allow entry=mine", &[Verdict])]
#[case::the_rest(
    "deny",
    "deny dryRun=deny audit=1 authorizerCalled=1 at=a",
    &[DryRun, Audit, AuthorizerCalled, At]
)]
fn a_prediction_is_checked(#[case] predicted: &str, #[case] got: &str, #[case] fields: &[Field]) {
    assert_eq!(disagreements(&observation(predicted).answer, &observation(got)), fields);
}

#[rstest]
#[case::agreement("", ("deny", "deny"), (1, 1), Passed)]
#[case::right_but_not_as_predicted("", ("refused", "deny"), (1, 1), Differs)]
#[case::a_fault_is_not_blocked("", ("deny", "timeout"), (1, 1), RigFailed)]
#[case::a_fault_outranks_a_mismatch("", ("deny", "timeout"), (1, 0), RigFailed)]
#[case::rejected_filters("", ("deny", "config-rejected"), (1, 1), Unusable)]
#[case::a_counter_that_stayed("", ("deny", "deny"), (1, 0), Differs)]
#[case::an_unpredicted_counter("", ("deny", "deny"), (0, 1), Differs)]
#[case::a_written_total("stats: {a: {tcp.rbac.denied: 1}}", ("deny", "deny"), (1, 1), Passed)]
#[case::a_wrong_total("stats: {a: {tcp.rbac.denied: 1}}", ("deny", "deny"), (0, 0), Differs)]
fn a_case_ends_with_its_worst_status(
    #[case] stats: &str,
    #[case] answers: (&str, &str),
    #[case] counted: (u64, u64),
    #[case] status: super::Status,
) {
    assert_eq!(outcome(&prepared("expect: blocked", stats), 1, answers, counted).status, status);
}

fn first_differs(first: &str, later: &str) -> String {
    format!("expect: {later}, except: [{{envoy: '<1.2.0', expect: {first}}}]")
}

#[rstest]
#[case::same(String::new(), &["deny", "deny"], None)]
#[case::wording(String::new(), &["deny body=a detail=a", "deny body=b detail=b"], None)]
#[case::a_fault(String::new(), &["allow", "timeout"], None)]
#[case::around_a_fault(String::new(), &["allow", "timeout", "deny"], Some(false))]
#[case::unwritten(String::new(), &["allow", "deny"], Some(false))]
#[case::entry(String::new(), &["deny entry=a", "deny entry=b"], Some(false))]
#[case::both_blocked("expect: blocked".into(), &["deny", "refused"], Some(false))]
#[case::one_side(
    "except: [{envoy: '<1.2.0', expect: allow}]".into(),
    &["allow", "deny"],
    Some(false)
)]
#[case::both_sides(first_differs("allow", "deny"), &["allow", "deny", "deny"], Some(true))]
#[case::allow_against_blocked(first_differs("allow", "blocked"), &["allow", "deny"], Some(true))]
#[case::deny_against_blocked(first_differs("deny", "blocked"), &["deny", "refused"], Some(false))]
#[case::backwards(first_differs("allow", "deny"), &["deny", "allow"], Some(false))]
#[case::a_second_change(
    first_differs("allow", "deny"),
    &["allow", "deny", "deny rule=0"],
    Some(false)
)]
#[case::a_lost_status(
    first_differs("{status: 400}", "deny"),
    &["deny status=400", "deny"],
    Some(true)
)]
#[case::an_unwritten_status("expect: deny".into(), &["deny status=400", "deny"], Some(false))]
#[case::a_field(
    first_differs("{dryRun: allow}", "{dryRun: deny}"),
    &["allow dryRun=allow", "allow dryRun=deny"],
    Some(true)
)]
#[case::a_field_excuses_no_verdict(
    first_differs("{dryRun: allow}", "{dryRun: deny}"),
    &["allow dryRun=allow", "deny dryRun=deny"],
    Some(false)
)]
fn a_probe_differs(
    #[case] keys: String,
    #[case] observed: &[&str],
    #[case] foreseen: Option<bool>,
) {
    let found =
        differences(&keys, &observed.iter().map(|answer| (*answer, (0, 0))).collect::<Vec<_>>());
    assert_eq!(found.of_case(0).map(|case| case.probes[&0]), foreseen);
    assert_eq!(found.status(), super::Status::unless(foreseen == Some(false)));
    assert_eq!(found.unobserved, usize::from(observed.contains(&"timeout")));
}

#[rstest]
#[case::same(("deny", (0, 0)), None)]
#[case::with_its_probe(("deny", (1, 1)), Some(true))]
#[case::not_as_predicted(("deny", (1, 2)), Some(false))]
#[case::alone(("allow", (1, 1)), Some(false))]
#[case::with_an_unexpected_probe(("refused", (1, 1)), Some(false))]
#[case::after_a_fault(("timeout", (1, 1)), None)]
fn a_counter_differs(#[case] later: (&str, (u64, u64)), #[case] foreseen: Option<bool>) {
    let found = differences(&first_differs("allow", "deny"), &[("allow", (0, 0)), later]);
    let stat = found.cases.iter().flat_map(|case| &case.stats).next();
    assert_eq!(stat.map(|stat| stat.foreseen), foreseen);
    assert!(stat.is_none_or(|stat| stat.totals == [Some(0), Some(later.1.1)]));
}
