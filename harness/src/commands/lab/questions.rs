//! The questions of a step. Each right answer is what Envoy did.

use super::lesson::Ask;
use crate::check::{CaseOutcome, ProbeOutcome};
use crate::input::case::ExpectedVerdict;
use crate::mesh::Mesh;
use crate::model::source::printable;
use crate::model::{DryRun, Keyword, Probe, Verdict};
use crate::report::{answers, json};

/// One thing to predict.
pub(super) struct Question {
    pub about: About,
    /// The request or the counter.
    pub subject: String,
    pub wording: &'static str,
    pub form: Form,
    pub observed: String,
    /// What the lab's author wrote under `expect` or `stats`.
    pub model: String,
}

/// An index into the case's probes or counters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum About {
    Probe(usize),
    Counter(usize),
}

/// What an answer looks like.
#[derive(Clone, Copy)]
pub(super) enum Form {
    Verdict,
    Shadow,
    YesOrNo,
    Number,
    Policy,
}

/// The answer where there is no status, policy or rule.
const NONE: &str = "none";

impl Form {
    fn words(self) -> Vec<&'static str> {
        match self {
            Self::Verdict => Verdict::ALL.iter().map(|verdict| verdict.keyword()).collect(),
            Self::Shadow => DryRun::ALL.iter().rev().map(|verdict| verdict.keyword()).collect(),
            Self::YesOrNo => vec!["yes", "no"],
            Self::Number | Self::Policy => Vec::new(),
        }
    }

    /// The answer in full. A prefix is enough if only one word starts with it, and `a` is `allow`.
    pub fn read(self, typed: &str) -> Option<String> {
        let typed = typed.to_lowercase();
        match self {
            Self::Number | Self::Policy if typed == NONE => return Some(typed),
            Self::Number => return typed.parse::<u64>().ok().map(|number| number.to_string()),
            Self::Policy => return typed.contains('/').then_some(typed),
            _ => {}
        }
        let fits = |word: &&str| word.starts_with(&typed) && (typed != "a" || *word != "answered");
        let mut fitting = self.words().into_iter().filter(fits);
        fitting.next().filter(|_| fitting.next().is_none()).map(String::from)
    }

    pub fn help(self) -> String {
        match self {
            Self::Number => "Answer with a number.".into(),
            Self::Policy => format!("Answer with NAMESPACE/NAME, or {NONE}."),
            _ => format!("Answer with one of: {}.", self.words().join(", ")),
        }
    }
}

/// For each request what `ask` names, and then the counters.
pub(super) fn of(outcome: &CaseOutcome, ask: &[Ask]) -> Vec<Question> {
    let mut questions = Vec::new();
    for (index, probe) in outcome.probes().enumerate() {
        questions.extend(ask.iter().filter_map(|ask| about_probe(outcome, index, probe, *ask)));
    }
    let counters = outcome.stats.iter().enumerate().filter(|_| ask.contains(&Ask::Counters));
    questions.extend(counters.filter_map(|(index, stat)| {
        Some(Question {
            about: About::Counter(index),
            subject: printable(&stat.name).into(),
            wording: "total?",
            form: Form::Number,
            observed: stat.observed?.to_string(),
            model: stat.expected?.to_string(),
        })
    }));
    questions
}

fn about_probe(
    outcome: &CaseOutcome,
    index: usize,
    probe: ProbeOutcome,
    ask: Ask,
) -> Option<Question> {
    let answer = &probe.observed?.answer;
    let rule = answer.rule.as_ref().map(|rule| rule.index);
    let (wording, form, observed) = match ask {
        Ask::Verdict => ("verdict?", Form::Verdict, answer.verdict.to_string()),
        Ask::Status => ("HTTP status?", Form::Number, or_none(answer.status)),
        Ask::Policy => {
            ("deciding policy (NAMESPACE/NAME or none)?", Form::Policy, or_none(answer.policy()))
        }
        Ask::Rule => ("deciding rule (number or none)?", Form::Number, or_none(rule)),
        Ask::DryRun => ("in shadow (allow/deny)?", Form::Shadow, answer.dry_run.to_string()),
        Ask::Audit => ("marked for audit (yes/no)?", Form::YesOrNo, yes_or_no(answer.audit)),
        Ask::AuthorizerCalled => {
            ("authorizer asked (yes/no)?", Form::YesOrNo, yes_or_no(answer.authorizer_called))
        }
        Ask::Counters => return None,
    };
    let subject = request(&outcome.case.mesh, &probe.planned.probe);
    let model = model(probe, ask).unwrap_or_default();
    Some(Question { about: About::Probe(index), subject, wording, form, observed, model })
}

/// The answer under the probe's `expect`, if that gives one.
pub(super) fn model(probe: ProbeOutcome, ask: Ask) -> Option<String> {
    let expected = probe.expected?;
    match ask {
        Ask::Verdict => match expected.verdict? {
            ExpectedVerdict::Is(verdict) => Some(verdict.to_string()),
            ExpectedVerdict::Blocked => None,
        },
        Ask::Status => expected.status.map(|status| status.to_string()),
        Ask::Policy => expected.policy.as_ref().map(|policy| or_none(policy.as_ref())),
        Ask::Rule if expected.policy == Some(None) => Some(NONE.into()),
        Ask::Rule => expected.rule.map(|rule| rule.to_string()),
        Ask::DryRun => expected.dry_run.map(|result| result.to_string()),
        Ask::Audit => expected.audit.map(yes_or_no),
        Ask::AuthorizerCalled => expected.authorizer_called.map(yes_or_no),
        Ask::Counters => None,
    }
}

fn or_none(value: Option<impl ToString>) -> String {
    value.map_or(NONE.into(), |value| printable(&value.to_string()).into())
}

fn yes_or_no(answer: bool) -> String {
    if answer { "yes" } else { "no" }.into()
}

/// `web -> orders:8080 GET /`, then each other key that is not at its default.
pub(super) fn request(mesh: &Mesh, probe: &Probe) -> String {
    let via = probe.via.as_ref().map(|via| format!(" -> {}", via.name)).unwrap_or_default();
    let what = match probe.protocol.is_http() {
        true => format!("{} {}", probe.method, mesh.credentials.masked_path(&probe.path)),
        false => probe.protocol.keyword().to_uppercase(),
    };
    let said = ["from", "via", "to", "protocol", "method", "path"];
    let others = json::request(mesh, probe).0.into_iter().filter(|(key, _)| !said.contains(key));
    let others: String =
        others.map(|(key, value)| format!(" {key}={}", answers::bare(&value))).collect();
    printable(&format!("{}{via} -> {} {what}{others}", probe.from.name, probe.to.name)).into()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::initial(Form::Verdict, "a", Some("allow"))]
    #[case::capitals(Form::Verdict, "DENY", Some("deny"))]
    #[case::two_fit(Form::Verdict, "bad", None)]
    #[case::one_fits(Form::Verdict, "bad-t", Some("bad-token"))]
    #[case::empty(Form::YesOrNo, "", None)]
    #[case::longer(Form::YesOrNo, "not sure", None)]
    #[case::padded_number(Form::Number, "03", Some("3"))]
    #[case::word_for_number(Form::Number, "deny", None)]
    #[case::no_rule(Form::Number, "None", Some("none"))]
    #[case::policy(Form::Policy, "shop/readers", Some("shop/readers"))]
    #[case::policy_without_namespace(Form::Policy, "readers", None)]
    fn reads_answers(#[case] form: Form, #[case] typed: &str, #[case] read: Option<&str>) {
        assert_eq!(form.read(typed).as_deref(), read);
    }
}
