//! A plan of probes that a command has worked out, and that nobody expects anything of.

use std::sync::Arc;

use super::{Plan, PlannedProbe, id};
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, Spanned};
use crate::model::{Caller, Probe, Text};

impl Plan {
    pub fn of_probes(mesh: &Mesh, probes: Vec<Probe>) -> Self {
        let planned =
            |probe| PlannedProbe { id: id(mesh, &probe), probe, expectations: Arc::default() };
        Self { probes: probes.into_iter().map(planned).collect(), ..Self::default() }
    }
}

/// The callers that a value of `from`, other than `anyone`, stands for.
pub(crate) fn callers_named(mesh: &Mesh, name: &Spanned<Text>) -> Result<Vec<Caller>, Diagnostic> {
    super::Callers::new(mesh).resolve(name, &Default::default())
}
