//! The values of one axis, in classes that do the same to the connections with one key.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::connections::ConnectionKey;
use super::holding::{Arrivals, Holding};
use super::mesh_version::Unfiltered;
use super::request::AxisValue;
use super::search::paths_differ;
use super::{BitSet, Gap, Request, RequestSpace};
use crate::model::{Text, Verdict};

#[derive(Default)]
pub(super) struct ValueClasses {
    pub classes: Vec<ValueClass>,
    /// By clause, the positions of the classes that meet it.
    meeting: HashMap<usize, Vec<usize>>,
    /// The positions of the classes that have one effect.
    alike: HashMap<Rc<Effect>, Vec<usize>>,
}

pub(super) struct ValueClass {
    /// The index of the axis's value that stands for the class.
    pub value: usize,
    pub effect: Rc<Effect>,
}

/// What a value does, apart from meeting the clauses that read it.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Effect {
    pub arrivals: Arrivals,
    /// The clauses of the routes that hold.
    pub routes: BitSet,
    /// By version, the verdict that the value brings about before any rule, if it does.
    pub verdicts: [Option<Verdict>; 2],
}

impl ValueClasses {
    /// The classes that may do different things to a state, in order, each with the state's clauses
    /// that it meets. Of those that meet none, one stands for all with its effect.
    pub fn on(&self, holding: &Holding) -> impl Iterator<Item = (&ValueClass, Holding)> + use<'_> {
        let mut met = BTreeMap::<usize, Holding>::new();
        for clause in holding {
            for class in self.meeting.get(clause).into_iter().flatten() {
                met.entry(*class).or_default().push(*clause);
            }
        }
        for alike in self.alike.values() {
            let first = alike.iter().find(|class| !met.contains_key(class));
            met.extend(first.map(|class| (*class, Holding::new())));
        }
        met.into_iter().map(|(class, met)| (&self.classes[class], met))
    }

    fn add(&mut self, value: usize, effect: Rc<Effect>, met: &Holding) {
        let position = self.classes.len();
        met.iter().for_each(|clause| self.meeting.entry(*clause).or_default().push(position));
        self.alike.entry(effect.clone()).or_default().push(position);
        self.classes.push(ValueClass { value, effect });
    }
}

impl RequestSpace<'_, '_> {
    /// Tries each value of the axis once for all the connections with one key.
    pub(super) fn value_classes(
        &self,
        request: &Request,
        key: &ConnectionKey,
        axis: usize,
    ) -> Rc<ValueClasses> {
        let find = || {
            let (mut classes, mut seen) = (ValueClasses::default(), HashSet::new());
            let values = self.values[axis].iter().enumerate();
            for (index, value) in
                values.filter(|(_, value)| self.table.routes.may_allow(key.turn, value))
            {
                let unfiltered = self.unfiltered(&self.with_value(request, axis, index), key.turn);
                if let AxisValue::Path(Some(path)) = value {
                    self.check_arrival(path, &unfiltered, key);
                }
                let verdicts = [0, 1].map(|side| {
                    let verdict = unfiltered.get(side)?.verdict;
                    verdict.filter(|_| verdict != key.verdicts[side])
                });
                let routes = self.table.routes.holding(Some(axis), &unfiltered);
                if !self.table.routes.allows(key.turn, &routes) {
                    continue;
                }
                let arrivals = self.table.arrivals(&unfiltered);
                let effect = Rc::new(Effect { arrivals, routes, verdicts });
                let met = self.table.holding_on_axis(&self.shortlists, axis, &unfiltered);
                if seen.insert((effect.clone(), met.clone())) {
                    classes.add(index, effect, &met);
                }
            }
            classes.into()
        };
        let mut known = self.value_classes.borrow_mut();
        known.entry((key.clone(), axis)).or_insert_with(find).clone()
    }

    /// A path that is normalized or rejected stands for no class, although another path might.
    fn check_arrival(&self, path: &Text, unfiltered: &[Unfiltered], key: &ConnectionKey) {
        let mut attributes = self.table.attributes(unfiltered);
        let mut verdicts = unfiltered.iter().map(|version| version.verdict).zip(&key.verdicts);
        let is_rejected = verdicts.any(|(verdict, usual)| {
            verdict != *usual && (!key.is_routed() || verdict == Some(Verdict::BadRequest))
        });
        if key.is_routed() {
            attributes =
                unfiltered.iter().map(|version| Some(&version.route.as_ref()?.seen)).collect();
        }
        let mut arrived = attributes.iter().flatten().filter_map(|attributes| attributes.path());
        if (is_rejected || arrived.any(|arrived| arrived != &**path))
            && !paths_differ(self.versions)
        {
            self.add_gap(Gap::PathIsNormalized(path.clone()));
        }
    }
}
