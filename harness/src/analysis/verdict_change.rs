//! How the verdict of one request differs between two meshes.

use crate::model::{Answer, RuleRef, Simulated, Text, Verdict};

/// A verdict, and the rule or the simulated layer behind it.
pub(crate) type Outcome = (Verdict, Option<RuleRef>, Option<Simulated>);

/// The outcome before and after; absent on a side where the request cannot be made. Then,
/// where the route is part of the change, the rule that each side takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct VerdictChange(pub [Option<Outcome>; 2], pub [Option<Text>; 2]);

crate::model::keywords! {
    /// In the order of a reviewer's interest.
    Direction {
        Allowed = "newly-allowed",
        Denied = "newly-denied",
        Added = "added",
        Removed = "removed",
        StillBlocked = "still-blocked",
    }
}

impl VerdictChange {
    /// `None` when the verdict stays.
    pub fn of(answers: [Option<&Answer>; 2]) -> Option<Self> {
        let [old, new] = answers.map(|side| {
            side.map(|answer| (answer.verdict, answer.rule.clone(), answer.simulated.clone()))
        });
        (old.as_ref().map(|outcome| outcome.0) != new.as_ref().map(|outcome| outcome.0))
            .then_some(Self([old, new], [None, None]))
    }

    pub fn direction(&self) -> Direction {
        match self.0.each_ref().map(|side| side.as_ref().map(|outcome| outcome.0)) {
            [None, _] => Direction::Added,
            [_, None] => Direction::Removed,
            [_, Some(Verdict::Allow)] => Direction::Allowed,
            [Some(Verdict::Allow), _] => Direction::Denied,
            _ => Direction::StillBlocked,
        }
    }
}
