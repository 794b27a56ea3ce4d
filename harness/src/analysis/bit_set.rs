//! A set of small numbers that is cheap to copy, combine and hash.

use std::ops::Range;

/// Sets that are combined must have been made with the same size.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BitSet(Vec<u64>);

impl BitSet {
    pub fn empty(size: usize) -> Self {
        Self(vec![0; size.div_ceil(64)])
    }

    pub fn has(&self, bit: usize) -> bool {
        self.0[bit / 64] >> (bit % 64) & 1 == 1
    }

    pub fn add(&mut self, bits: Range<usize>) {
        bits.for_each(|bit| self.0[bit / 64] |= 1 << (bit % 64));
    }

    pub fn remove(&mut self, bits: Range<usize>) {
        bits.for_each(|bit| self.0[bit / 64] &= !(1 << (bit % 64)));
    }

    pub fn within(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(own, other)| own & other).collect())
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(own, other)| own & other != 0)
    }
}
