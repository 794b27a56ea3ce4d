//! Answers compared field by field.

use crate::input::case::{Expectation, ExpectedHeader, ExpectedVerdict};
use crate::model::{Answer, Keyword, NOT_PREDICTED, Observation, Received, Text};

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
        Simulated = "simulated",
        Reaches = "reaches",
        Received = "received",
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
        Field::Policy => asked(expected.policy.as_ref().map(Option::as_ref), Some(answer.policy())),
        Field::Rule => asked(expected.rule, rule.map(|rule| rule.index)),
        Field::DryRun => asked(expected.dry_run, Some(answer.dry_run)),
        Field::Audit => asked(expected.audit, Some(answer.audit)),
        Field::AuthorizerCalled => {
            asked(expected.authorizer_called, Some(answer.authorizer_called))
        }
        Field::At => asked(expected.at.as_ref(), answer.at.as_ref()),
        Field::Reaches => {
            let wanted = expected.reaches.as_ref().and_then(|reaches| reaches.resolved.as_ref());
            wanted.is_none_or(|(name, port)| {
                answer.reaches.as_ref() == Some(name)
                    && asked(*port, answer.arrival.as_ref().map(|arrival| arrival.port))
            })
        }
        Field::Received => expected.received.as_ref().is_none_or(|wanted| {
            answer.received().is_some_and(|got| {
                let has = |(name, wanted): &(Text, ExpectedHeader)| match wanted {
                    ExpectedHeader::Is(value) => got.headers.get(name) == Some(value),
                    ExpectedHeader::Present(present) => got.headers.contains_key(name) == *present,
                };
                asked(wanted.path.as_ref(), Some(&got.path))
                    && asked(wanted.host.as_ref(), Some(&got.host))
                    && wanted.headers.iter().all(has)
            })
        }),
        Field::Simulated | Field::Hops | Field::Obstacle => true,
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
        Field::Policy => unnamed || predicted.policy() == seen.policy(),
        Field::Rule => unnamed || rule.map(|rule| rule.index) == seen_rule.map(|rule| rule.index),
        Field::DryRun => predicted.dry_run == seen.dry_run,
        Field::Audit => predicted.audit == seen.audit,
        Field::AuthorizerCalled => predicted.authorizer_called == seen.authorizer_called,
        Field::At => predicted.at == seen.at,
        // The remaining fields always differ when the verdict or `at` does, so they add nothing.
        _ if (predicted.verdict, &predicted.at) != (seen.verdict, &seen.at) => true,
        Field::Simulated => predicted.simulated.is_some() == seen.simulated.is_some(),
        Field::Reaches => {
            let [predicted, seen] = [predicted, seen].map(|answer| {
                (&answer.reaches, answer.arrival.as_ref().map(|arrival| arrival.port))
            });
            predicted == seen
        }
        Field::Received => match (predicted.received(), seen.received()) {
            (Some(predicted), Some(seen)) => is_as_predicted(predicted, seen),
            (predicted, seen) => predicted == seen,
        },
        Field::Hops => predicted.hops == seen.hops,
        Field::Obstacle => predicted.obstacle == seen.obstacle,
    })
}

/// The headers that proxies keep for their own ends are only observed.
fn is_as_predicted(predicted: &Received, seen: &Received) -> bool {
    let agrees = |name: &Text| {
        let is_of_proxies = name.starts_with("x-envoy-")
            || name.starts_with("x-b3-")
            || matches!(&**name, "x-forwarded-proto" | "x-request-id");
        let value = predicted.headers.get(name);
        is_of_proxies
            || value == seen.headers.get(name)
            || value.is_some_and(|value| &**value == NOT_PREDICTED)
    };
    (&predicted.path, &predicted.host) == (&seen.path, &seen.host)
        && predicted.headers.keys().chain(seen.headers.keys()).all(agrees)
}

fn fields_failing(holds: impl Fn(Field) -> bool) -> Vec<Field> {
    Field::ALL.iter().copied().filter(|field| !holds(*field)).collect()
}
