//! The views of a run's outcomes.

pub(crate) mod answers;
pub(crate) mod differences;
pub(crate) mod grid;
pub(crate) mod html;
pub(crate) mod json;
pub(crate) mod junit;
pub(crate) mod markdown;
pub(crate) mod notes;
pub(crate) mod run_comment;
pub(crate) mod shell;
pub(crate) mod style;
pub(crate) mod text;

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use crate::check::{Coverage, Differences, RunOutcome, Status};
use crate::model::Programs;
use crate::model::source::Diagnostics;

/// All that one command found.
#[derive(Default)]
pub(crate) struct Report {
    /// One for each Envoy and istiod.
    pub runs: Vec<RunOutcome>,
    /// Where the runs disagree, if there are several.
    pub differences: Option<Differences>,
    /// What made the input unusable, in which case nothing ran.
    pub errors: Diagnostics,
    pub coverage: Option<Coverage>,
    pub elapsed: Duration,
}

impl Report {
    pub fn status(&self) -> Status {
        let of_input = (!self.errors.is_empty()).then_some(Status::Unusable);
        let across = self.differences.as_ref().map(Differences::status);
        let of_runs = self.runs.iter().map(RunOutcome::status);
        of_runs.chain(across).chain(of_input).max().unwrap_or_default()
    }

    /// A name for each run that no other has: its Envoy's version, its istiod's, or both.
    pub fn run_names(&self) -> Vec<String> {
        let envoy = |programs: &Programs| match (&programs.envoy, &programs.envoy_spec) {
            (Some(envoy), _) => envoy.version.to_string(),
            (None, spec) => spec.clone().unwrap_or_else(|| "prediction".into()),
        };
        let istiod = |programs: &Programs| {
            let version = programs.istiod.as_ref().map(|istiod| &istiod.version);
            version
                .or(programs.istiod_spec.as_ref())
                .map_or("builtin".into(), |name| format!("istiod {name}"))
        };
        let name = |RunOutcome { programs, .. }: &RunOutcome| match (
            self.compares_envoys(),
            self.compares_istiods(),
        ) {
            (_, false) => envoy(programs),
            (false, true) => istiod(programs),
            (true, true) => format!("{}, {}", envoy(programs), istiod(programs)),
        };
        let names: Vec<_> = self.runs.iter().map(name).collect();
        let numbered = |(run, name): (usize, &String)| match names[..run]
            .iter()
            .filter(|earlier| *earlier == name)
            .count()
        {
            0 => name.clone(),
            earlier => format!("{name} #{}", earlier + 1),
        };
        names.iter().enumerate().map(numbered).collect()
    }

    /// As [`Self::run_names`], for a heading.
    pub fn run_titles(&self) -> Vec<String> {
        let is_of_envoy = self.compares_envoys() || !self.compares_istiods();
        let title = |(run, name): (&RunOutcome, String)| match run.programs.envoy_spec {
            None => "Prediction".into(),
            Some(_) if is_of_envoy => format!("Envoy {name}"),
            Some(_) => name,
        };
        self.runs.iter().zip(self.run_names()).map(title).collect()
    }

    /// What the runs differ in, such as `Envoy`.
    pub fn compared(&self) -> &'static str {
        match (self.compares_envoys(), self.compares_istiods()) {
            (_, false) => "Envoy",
            (false, true) => "istiod",
            (true, true) => "run",
        }
    }

    fn compares_envoys(&self) -> bool {
        self.runs.iter().any(|run| run.programs.envoy_spec != self.runs[0].programs.envoy_spec)
    }

    fn compares_istiods(&self) -> bool {
        self.runs.iter().any(|run| run.programs.istiod_spec != self.runs[0].programs.istiod_spec)
    }
}

/// The items with those of one key together, in the order in which the keys first come.
pub(crate) fn gathered<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}

/// The callers of one class. `unmeshed` and `any-identity` together are anyone.
pub(crate) fn callers<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().collect();
    let is_anyone = names.contains(&"unmeshed") && names.contains(&crate::analysis::ANY_IDENTITY);
    if is_anyone { "anyone".into() } else { names.join(", ") }
}

/// At most `limit` of the items, in their order. The urgent ones are the last to be left out.
pub(crate) fn shortlist<T>(mut items: Vec<T>, limit: usize, urgent: impl Fn(&T) -> bool) -> Vec<T> {
    let urgent_kept = items.iter().filter(|item| urgent(item)).count().min(limit);
    let mut room = [limit - urgent_kept, urgent_kept];
    items.retain(|item| {
        let room = &mut room[usize::from(urgent(item))];
        room.checked_sub(1).map(|left| *room = left).is_some()
    });
    items
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case::all_fit(9, &[1, 2, 3, 4, 5])]
    #[case::room_for_one_more(3, &[1, 2, 4])]
    #[case::only_the_urgent(2, &[2, 4])]
    #[case::not_even_those(1, &[2])]
    #[case::no_room(0, &[])]
    fn a_shortlist_keeps_the_urgent_in_order(#[case] limit: usize, #[case] kept: &[u8]) {
        assert_eq!(super::shortlist(vec![1, 2, 3, 4, 5], limit, |item| item % 2 == 0), kept);
    }
}
