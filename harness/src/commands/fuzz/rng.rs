//! Seeded choices.

use serde_json::Value;

/// The same seed and case number give the same choices on every machine.
pub(super) struct Rng(fastrand::Rng);

impl Rng {
    pub fn new(seed: u64, case: u64) -> Self {
        let mixed = |number| fastrand::Rng::with_seed(number).u64(..);
        Self(fastrand::Rng::with_seed(mixed(mixed(seed) ^ case)))
    }

    /// From `low` to `high`, both included.
    pub fn between(&mut self, low: usize, high: usize) -> usize {
        self.0.u64(low as u64..=high as u64) as usize
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.between(1, 100) <= percent
    }

    pub fn one<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.between(0, items.len() - 1)]
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        *self.one(items)
    }

    pub fn several<T>(
        &mut self,
        (low, high): (usize, usize),
        mut make: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        (0..self.between(low, high)).map(|_| make(self)).collect()
    }

    /// `map` with each of the keys and values that gets its chance, in percent.
    pub fn with_some<'k>(
        &mut self,
        mut map: Value,
        options: impl IntoIterator<Item = (usize, &'k str, Value)>,
    ) -> Value {
        for (percent, key, value) in options {
            if self.chance(percent) {
                map[key] = value;
            }
        }
        map
    }

    /// `text` in two parts, either of which may be empty.
    pub fn cut<'t>(&mut self, text: &'t str) -> (&'t str, &'t str) {
        text.split_at(text.floor_char_boundary(self.between(0, text.len())))
    }
}
