//! Which of the requests that change in one way are shown.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::distinct::DistinctClasses;
use super::{CallerKind, CallerPair, Request, RequestClass, RequestSpace};

/// How many requests of a group are kept, each of which is then sent twice.
pub(super) const MAX_EXAMPLES: usize = 24;

/// For each class of callers, the requests that were found.
pub(super) type Witnesses = BTreeMap<usize, Vec<Request>>;

/// The classes that the witnesses stand for. A workload that a wider caller tells of is left out.
pub(super) fn classes(
    space: &RequestSpace,
    witnesses: &Witnesses,
    changes_alike: impl Fn(&Request) -> bool,
) -> Vec<RequestClass> {
    let mut classes = DistinctClasses::new(CallerKind::Pattern);
    for (class, requests) in witnesses {
        let mut peers = space.callers[*class].clone();
        peers.sort_by_key(|peer| peer.workloads() != [None; 2]);
        for request in requests {
            let alike = peers
                .iter()
                .map(|from| Request { from: from.clone(), ..request.clone() })
                .filter(&changes_alike);
            alike
                .filter_map(|witness| RequestClass::of(space.versions, witness))
                .all(|class| classes.add(class));
        }
    }
    classes.into_classes()
}

/// One request for each class of callers, then the other values that do the same, then more
/// callers, taking turns so that each kind is among the first few.
pub(super) fn choose(
    space: &RequestSpace,
    witnesses: &Witnesses,
    limit: usize,
    changes_alike: impl Fn(&Request) -> bool,
) -> Vec<Request> {
    let Some((_, leading)) = witnesses.first_key_value() else { return Vec::new() };
    let peers = witnesses.iter().flat_map(|(class, requests)| {
        let from = |peer: &Arc<CallerPair>| Request { from: peer.clone(), ..requests[0].clone() };
        space.callers[*class].iter().skip(1).map(from)
    });
    let mut by_caller =
        first_of_each_class(witnesses).into_iter().chain(peers.filter(&changes_alike));
    let mut by_value = with_other_values(space, leading, &changes_alike).into_iter();
    let mut examples = Vec::new();
    while examples.len() < limit {
        let turn = [by_caller.next(), by_value.next()];
        if turn.iter().all(Option::is_none) {
            break;
        }
        examples.extend(turn.into_iter().flatten());
    }
    examples
}

/// The requests of one caller after its first, and their variations that change in the same way.
fn with_other_values(
    space: &RequestSpace,
    requests: &[Request],
    changes_alike: impl Fn(&Request) -> bool,
) -> Vec<Request> {
    let is_like_the_first = |request: &&Request| {
        (request.protocol, &request.token) == (requests[0].protocol, &requests[0].token)
    };
    let (alike, others): (Vec<_>, Vec<_>) = requests.iter().partition(is_like_the_first);
    let mut found = Vec::new();
    for (index, request) in alike.into_iter().take(MAX_EXAMPLES).enumerate() {
        found.extend((index > 0).then(|| request.clone()));
        for dimension in space.dimensions().filter(|dimension| dimension.starts_at_default()) {
            let mut variations = space.variations(request, dimension).into_iter();
            // Where the default changes too, the other values add nothing.
            if variations.next().is_some_and(|default| !changes_alike(&default)) {
                let is_new = |other: &Request| other != request && changes_alike(other);
                found.extend(variations.filter(is_new).take(MAX_EXAMPLES));
            }
        }
    }
    found.extend(others.into_iter().filter(|request| request.token.is_none()).cloned());
    found
}

/// That a stranger is among the callers says the most, so those come early. An account that a
/// workload in the list runs as says nothing new.
fn first_of_each_class(witnesses: &Witnesses) -> Vec<Request> {
    let mut identities = HashSet::new();
    let is_news = |request: &&Request| {
        let mut callers = request.from.callers.iter().flatten();
        identities.insert(request.from.identities().map(Option::<&_>::cloned))
            || callers.any(|caller| caller.workload.is_some())
    };
    let firsts = witnesses.values().map(|requests| &requests[0]);
    let mut firsts: Vec<_> = firsts.filter(is_news).cloned().collect();
    if let [_, rest @ ..] = &mut firsts[..] {
        rest.sort_by_key(|request| !request.from.is_outsider());
    }
    firsts
}
