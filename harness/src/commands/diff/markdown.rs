//! The changes as a comment on a pull request.

use super::{Diff, Direction, Group, text};
use crate::model::Keyword;
use crate::report::markdown::{Comment, Shown, code, prose};
use crate::report::{answers, callers};

pub(super) fn render(diff: &Diff) -> String {
    let mut comment = Comment::new("diff", &text::summary(diff));
    let sentences: Vec<_> = [text::versions(diff)].into_iter().chain(text::checked(diff)).collect();
    comment.paragraph(&(sentences.join("; ") + "."));
    let unconfirmed = diff.changes().filter(|change| change.is_confirmed() == Some(false));
    let mismatches = unconfirmed
        .flat_map(|change| text::mismatches(change).map(|both| format!("`{}`, {both}", change.id)));
    comment.list("Not confirmed by Envoy", Shown::Open, mismatches);
    for &direction in Direction::ALL {
        let (title, shown) = match direction {
            Direction::Allowed => ("Newly allowed", Shown::Open),
            Direction::Denied => ("Newly denied", Shown::Open),
            Direction::Added => ("Added", Shown::Folded),
            Direction::Removed => ("Removed", Shown::Folded),
            Direction::StillBlocked => ("Still blocked", Shown::Folded),
        };
        let groups = diff.groups.iter().filter(|group| group.verdicts.direction() == direction);
        comment.table(
            title,
            shown,
            ["From", "To", "Requests", "Before", "After"],
            groups.flat_map(|group| rows(diff, group)),
        );
    }
    comment.list("Why there may be more", Shown::Open, diff.gaps.sentences());
    comment.list(
        "Tokens",
        Shown::Folded,
        diff.tokens.iter().map(|token| format!("`{}`", answers::token(token))),
    );
    comment.notes(&diff.notes);
    comment.finish()
}

fn rows(diff: &Diff, group: &Group) -> Vec<[String; 5]> {
    let to = code(&text::heading(&diff.name_of(group.workload), group.port));
    let [old, new] = [0, 1].map(|side| prose(&text::reason(diff, group, side).unwrap_or_default()));
    let rows = group.classes().into_iter().map(|class| {
        let cause =
            text::cause(diff, class[0]).map(|cause| format!("<br>Cause: {}", prose(&cause)));
        let when = format!(
            "{}{}<br>Such as {}",
            code(&class[0].when),
            cause.unwrap_or_default(),
            code(&class[0].id)
        );
        [
            code(&callers(class.iter().map(|change| &*change.from))),
            to.clone(),
            when,
            old.clone(),
            new.clone(),
        ]
    });
    rows.collect()
}
