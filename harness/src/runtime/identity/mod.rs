//! The keys that a run mints: certificate authorities, SPIFFE certificates, and JWTs.

mod certificates;
mod tokens;

pub(crate) use certificates::{Certificates, Leaf};
pub(crate) use tokens::Tokens;

use crate::model::{Fault, FaultKind};

/// Every key of one run. None outlives it.
pub(crate) struct Keys {
    pub certificates: Certificates,
    pub tokens: Tokens,
}

impl Keys {
    pub fn mint() -> Result<Self, Fault> {
        Ok(Self { certificates: Certificates::mint()?, tokens: Tokens::mint()? })
    }
}

fn cannot_mint(error: impl std::fmt::Display) -> Fault {
    Fault::new(FaultKind::Io, format!("cannot mint a key or a certificate: {error}"))
}
