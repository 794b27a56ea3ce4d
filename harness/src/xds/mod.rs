//! Each proxy's Envoy config.

pub(crate) mod builtin;
