//! Why a search may have missed something.

pub(crate) mod unmodelled;
pub(crate) mod unreached;
