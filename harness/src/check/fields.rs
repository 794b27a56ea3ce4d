//! Answers compared field by field.

use crate::input::case::{Expectation, ExpectedVerdict};
use crate::model::{Answer, Keyword, Observation};

crate::model::keywords! {
    /// A field of an answer, by its name in `expect` and in JSON.
    Field {
        Verdict = "verdict",
        Status = "status",
        GrpcStatus = "grpcStatus",
        Policy = "policy",
        Rule = "rule",
        DryRun = "dryRun",
        Audit = "audit",
        AuthorizerCalled = "authorizerCalled",
        At = "at",
        Reaches = "reaches",
        Hops = "hops",
        Obstacle = "obstacle",
    }
}

/// The fields in which `answer` is not what the author asked for.
pub(super) fn unmet(
    expected: &Expectation,
    answer: &Answer,
    is_blocked: impl Fn() -> bool,
) -> Vec<Field> {
    fn asked<T: PartialEq>(wanted: Option<T>, got: Option<T>) -> bool {
        wanted.is_none() || wanted == got
    }
    let rule = answer.rule.as_ref();
    fields_failing(|field| match field {
        Field::Verdict => match expected.verdict {
            None => true,
            Some(ExpectedVerdict::Blocked) => is_blocked(),
            Some(ExpectedVerdict::Is(verdict)) => answer.verdict == verdict,
        },
        Field::Status => asked(expected.status, answer.status),
        Field::GrpcStatus => asked(expected.grpc_status, answer.grpc_status),
        Field::Policy => {
            asked(expected.policy.as_ref().map(Option::as_ref), Some(rule.map(|rule| &rule.policy)))
        }
        Field::Rule => asked(expected.rule, rule.map(|rule| rule.index)),
        Field::DryRun => asked(expected.dry_run, Some(answer.dry_run)),
        Field::Audit => asked(expected.audit, Some(answer.audit)),
        Field::AuthorizerCalled => {
            asked(expected.authorizer_called, Some(answer.authorizer_called))
        }
        Field::At => asked(expected.at.as_ref(), answer.at.as_ref()),
        Field::Reaches | Field::Hops | Field::Obstacle => true,
    })
}

/// The fields in which Envoy did not do what was predicted.
pub(crate) fn disagreements(predicted: &Answer, observed: &Observation) -> Vec<Field> {
    let seen = &observed.answer;
    // An RBAC policy of a hand-written filter need not be named after an Istio rule, and then there
    // is no rule to compare.
    let unnamed = observed.entry.is_some();
    let (rule, seen_rule) = (predicted.rule.as_ref(), seen.rule.as_ref());
    fields_failing(|field| match field {
        Field::Verdict => predicted.verdict == seen.verdict,
        Field::Status => predicted.status == seen.status,
        Field::GrpcStatus => predicted.grpc_status == seen.grpc_status,
        Field::Policy => {
            unnamed || rule.map(|rule| &rule.policy) == seen_rule.map(|rule| &rule.policy)
        }
        Field::Rule => unnamed || rule.map(|rule| rule.index) == seen_rule.map(|rule| rule.index),
        Field::DryRun => predicted.dry_run == seen.dry_run,
        Field::Audit => predicted.audit == seen.audit,
        Field::AuthorizerCalled => predicted.authorizer_called == seen.authorizer_called,
        Field::At => predicted.at == seen.at,
        // The remaining fields always differ when the verdict or `at` does, so they add nothing.
        _ if (predicted.verdict, &predicted.at) != (seen.verdict, &seen.at) => true,
        Field::Reaches => predicted.reaches == seen.reaches,
        Field::Hops => predicted.hops == seen.hops,
        Field::Obstacle => predicted.obstacle == seen.obstacle,
    })
}

fn fields_failing(holds: impl Fn(Field) -> bool) -> Vec<Field> {
    Field::ALL.iter().copied().filter(|field| !holds(*field)).collect()
}
