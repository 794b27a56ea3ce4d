//! The questions of a step. Each right answer is what Envoy did.

use super::lesson::Ask;
use crate::check::{CaseOutcome, ProbeOutcome};
use crate::mesh::Mesh;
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
}

impl Form {
    fn words(self) -> Vec<&'static str> {
        match self {
            Self::Verdict => Verdict::ALL.iter().map(|verdict| verdict.keyword()).collect(),
            Self::Shadow => DryRun::ALL.iter().rev().map(|verdict| verdict.keyword()).collect(),
            Self::YesOrNo => vec!["yes", "no"],
            Self::Number => Vec::new(),
        }
    }

    /// The answer in full. A prefix is enough if only one word starts with it, and `a` is `allow`.
    pub fn read(self, typed: &str) -> Option<String> {
        if let Self::Number = self {
            return typed.parse::<u64>().ok().map(|number| number.to_string());
        }
        let typed = typed.to_lowercase();
        let fits = |word: &&str| word.starts_with(&typed) && (typed != "a" || *word != "answered");
        let mut fitting = self.words().into_iter().filter(fits);
        fitting.next().filter(|_| fitting.next().is_none()).map(String::from)
    }

    pub fn help(self) -> String {
        match self {
            Self::Number => "Answer with a number.".into(),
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
            subject: stat.name.clone(),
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
    fn both<T: ToString>(observed: Option<T>, model: Option<impl ToString>) -> (String, String) {
        let observed = observed.map_or("none".into(), |value| value.to_string());
        (observed, model.map(|value| value.to_string()).unwrap_or_default())
    }
    let (observed, model) = (&probe.observed?.answer, probe.expected?);
    let yes = |called: bool| if called { "yes" } else { "no" };
    let (wording, form, (observed, model)) = match ask {
        Ask::Verdict => ("verdict?", Form::Verdict, both(Some(observed.verdict), model.verdict)),
        Ask::Status => ("HTTP status?", Form::Number, both(observed.status, model.status)),
        Ask::DryRun => {
            ("in shadow (allow/deny)?", Form::Shadow, both(Some(observed.dry_run), model.dry_run))
        }
        Ask::AuthorizerCalled => {
            let called =
                both(Some(yes(observed.authorizer_called)), model.authorizer_called.map(yes));
            ("authorizer asked (yes/no)?", Form::YesOrNo, called)
        }
        Ask::Counters => return None,
    };
    let subject = request(&outcome.case.mesh, &probe.planned.probe);
    Some(Question { about: About::Probe(index), subject, wording, form, observed, model })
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
    format!("{}{via} -> {} {what}{others}", probe.from.name, probe.to.name)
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
    fn reads_answers(#[case] form: Form, #[case] typed: &str, #[case] read: Option<&str>) {
        assert_eq!(form.read(typed).as_deref(), read);
    }
}
