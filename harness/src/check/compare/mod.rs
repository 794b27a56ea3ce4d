//! What differs between runs of the same cases, whether on several Envoys now or in saved results.

mod envoys;
mod observation;

use std::collections::BTreeMap;

pub(crate) use envoys::{CaseDifferences, Differences};
pub(crate) use observation::{
    Fields, Observed, SavedObservation, answer_fields, quiet_value, request_value,
};

/// What one run has for a probe or a counter.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum InRun<T> {
    Present(T),
    /// The run does not have the probe, or the counter's case.
    Absent,
    /// A fault left it unknown, so it neither differs nor agrees.
    Unknown,
}

impl<T> InRun<T> {
    pub fn present(self) -> Option<T> {
        match self {
            Self::Present(value) => Some(value),
            Self::Absent | Self::Unknown => None,
        }
    }

    pub fn differs_from(&self, other: &Self) -> bool
    where
        T: PartialEq,
    {
        !matches!((self, other), (Self::Unknown, _) | (_, Self::Unknown)) && self != other
    }
}

/// The counters of one case whose totals differ between the runs, each with its total by run.
/// A counter that a run does not list stayed at zero.
pub(crate) fn differing_counters<K: Ord>(
    runs: impl IntoIterator<Item = InRun<impl Iterator<Item = (K, u64)>>>,
) -> impl Iterator<Item = (K, Vec<Option<u64>>)> {
    let runs = Vec::from_iter(runs);
    let zero = |run: &InRun<_>| match run {
        InRun::Present(_) => InRun::Present(0),
        InRun::Absent => InRun::Absent,
        InRun::Unknown => InRun::Unknown,
    };
    let zeros: Vec<_> = runs.iter().map(zero).collect();
    let mut counters = BTreeMap::new();
    for (index, run) in runs.into_iter().enumerate() {
        for (key, total) in run.present().into_iter().flatten().filter(|(_, total)| *total > 0) {
            counters.entry(key).or_insert_with(|| zeros.clone())[index] = InRun::Present(total);
        }
    }
    counters
        .into_iter()
        .filter(|(_, totals)| pairs(totals).any(|(left, right)| left.differs_from(right)))
        .map(|(key, totals)| (key, totals.into_iter().map(InRun::present).collect()))
}

/// Every two of the items, once.
fn pairs<T>(items: &[T]) -> impl Iterator<Item = (&T, &T)> {
    let with_earlier = |(index, item)| items[..index].iter().map(move |earlier| (earlier, item));
    items.iter().enumerate().flat_map(with_earlier)
}

#[cfg(test)]
mod tests {
    use InRun::{Absent, Present, Unknown};
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::equal(&[Present(Some(2)), Present(Some(2))], None)]
    #[case::changed(&[Present(Some(2)), Present(Some(3))], Some(vec![Some(2), Some(3)]))]
    #[case::unlisted_is_zero(&[Present(Some(2)), Present(None)], Some(vec![Some(2), Some(0)]))]
    #[case::zero_equals_unlisted(&[Present(Some(0)), Present(None)], None)]
    #[case::case_on_one_side(&[Absent, Present(Some(2))], Some(vec![None, Some(2)]))]
    #[case::fault(&[Unknown, Present(Some(2))], None)]
    #[case::the_others_still_differ(
        &[Present(Some(1)), Unknown, Present(Some(2))], Some(vec![Some(1), None, Some(2)])
    )]
    fn counters(#[case] runs: &[InRun<Option<u64>>], #[case] totals: Option<Vec<Option<u64>>>) {
        let listed = runs.iter().map(|run| match run {
            Present(total) => Present(total.map(|total| ("denied", total)).into_iter()),
            Absent => Absent,
            Unknown => Unknown,
        });
        assert_eq!(differing_counters(listed).next().map(|(_, totals)| totals), totals);
    }
}
