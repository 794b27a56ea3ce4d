//! The classes of one port, of which none repeats what another tells.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{CallerKind, RequestClass};
use crate::model::Text;

pub(super) struct DistinctClasses {
    /// The narrowest kind of caller that speaks for other callers.
    speaks_for_others: CallerKind,
    by_caller: Vec<OfCaller>,
    places: HashMap<(Text, bool), usize>,
    /// The places of those that speak for others.
    wide: Vec<usize>,
}

/// One caller's classes. A class can tell of another only if the other's paths start as its own do.
#[derive(Default)]
struct OfCaller {
    /// In the order in which they came, with a hole for each that a later one tells of.
    classes: Vec<Option<RequestClass>>,
    /// Their positions, by what their paths start with.
    by_start: BTreeMap<String, Vec<usize>>,
}

impl OfCaller {
    /// The positions of those that may tell of `class`, ascending.
    fn wider_than(&self, class: &RequestClass) -> Vec<usize> {
        let start = class.conditions.path_start();
        let starts = (0..=start.len()).filter_map(|length| self.by_start.get(start.get(..length)?));
        let mut positions: Vec<_> = starts.flatten().copied().collect();
        positions.sort();
        positions
    }

    fn add(&mut self, class: RequestClass) {
        let is_known = self.wider_than(&class).into_iter().any(|at| {
            self.classes[at].as_mut().is_some_and(|known| {
                known.covers(&class)
                    || known.rule == class.rule && known.conditions.absorb(&class.conditions)
            })
        });
        if is_known {
            return;
        }
        let start = class.conditions.path_start().to_owned();
        let narrower = self.by_start.range_mut(start.clone()..);
        for (_, positions) in narrower.take_while(|(own, _)| own.starts_with(&start)) {
            positions.retain(|at| self.classes[*at].take_if(|known| class.covers(known)).is_none());
        }
        self.by_start.entry(start).or_default().push(self.classes.len());
        self.classes.push(Some(class));
    }
}

impl DistinctClasses {
    pub fn new(speaks_for_others: CallerKind) -> Self {
        Self { speaks_for_others, by_caller: Vec::new(), places: HashMap::new(), wide: Vec::new() }
    }

    fn key(class: &RequestClass) -> (Text, bool) {
        (class.from.clone(), class.kind == CallerKind::Workload)
    }

    /// The classes at these places that may tell of `class`.
    fn wider_than<'s>(
        &'s self,
        class: &RequestClass,
        places: impl Iterator<Item = &'s usize>,
    ) -> impl Iterator<Item = &'s RequestClass> {
        places.map(|place| &self.by_caller[*place]).flat_map(|known| {
            known.wider_than(class).into_iter().filter_map(|at| known.classes[at].as_ref())
        })
    }

    /// The kind of caller of one that tells of a class of another port, whichever protocol that port
    /// takes.
    pub fn telling_of_any_layer(&self, class: &RequestClass) -> Option<CallerKind> {
        let places = self.wide.iter().chain(self.places.get(&Self::key(class)));
        let mut known = self.wider_than(class, places);
        known.find(|known| known.on_any_layer().covers(class)).map(|known| known.kind)
    }

    /// Whether a class of a wider caller tells of it.
    fn tell_of_caller(&self, class: &RequestClass) -> bool {
        let mut wide = self.wider_than(class, self.wide.iter());
        wide.any(|known| known.kind < class.kind && known.covers(class))
    }

    /// Gives false if the class of a wider caller already tells of it.
    pub fn add(&mut self, class: RequestClass) -> bool {
        if self.tell_of_caller(&class) {
            return false;
        }
        let place = *self.places.entry(Self::key(&class)).or_insert_with(|| {
            self.wide
                .extend((class.kind <= self.speaks_for_others).then_some(self.by_caller.len()));
            self.by_caller.push(OfCaller::default());
            self.by_caller.len() - 1
        });
        self.by_caller[place].add(class);
        true
    }

    /// The widest callers first. An account is told of by its workloads, if it has any.
    pub fn into_classes(self) -> Vec<RequestClass> {
        let all = self.by_caller.iter().flat_map(|known| &known.classes).flatten();
        let of_pods = all.clone().filter(|class| class.kind == CallerKind::Workload);
        let of_pods: HashSet<_> = of_pods.map(|class| class.witness.from.identities()).collect();
        let has_pods = |class: &RequestClass| {
            class.kind == CallerKind::Account && of_pods.contains(&class.witness.from.identities())
        };
        let repeats: Vec<_> =
            all.map(|class| has_pods(class) || self.tell_of_caller(class)).collect();
        let all = self.by_caller.into_iter().flat_map(|known| known.classes).flatten().zip(repeats);
        let mut classes: Vec<_> =
            all.filter_map(|(class, repeats)| (!repeats).then_some(class)).collect();
        classes.sort_by_key(|class| class.kind);
        classes
    }
}
