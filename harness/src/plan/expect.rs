//! The `policy`, `at` and `reaches` of an expectation, resolved to the names that an answer uses.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use super::Messages;
use super::callers::{CallerName, Callers};
use super::rows::CallerRow;
use super::targets::Address;
use crate::input::case::Expectation;
use crate::mesh::Mesh;
use crate::model::Text;
use crate::model::source::{Diagnostic, Span, Spanned, did_you_mean};

pub(super) struct Names<'a> {
    pub mesh: &'a Mesh,
    policies: OnceCell<BTreeSet<&'a str>>,
}

impl<'a> Names<'a> {
    pub fn new(mesh: &'a Mesh) -> Self {
        Self { mesh, policies: OnceCell::new() }
    }

    /// Hand-written filters may name rules that no policy in the input has.
    pub fn resolve(
        &self,
        written: &Spanned<Expectation>,
        callers: &Callers,
        rows: &[CallerRow],
        has_own_filters: bool,
        messages: &mut Messages,
    ) -> Spanned<Expectation> {
        let mut resolved = written.clone();
        let span = &written.span;
        if let Some(Some(policy)) = &mut resolved.value.policy {
            if !policy.contains('/') {
                *policy = format!("{}/{policy}", self.mesh.namespace).into();
            }
            if !has_own_filters {
                messages.keep(self.check_policy(policy, span));
            }
        }
        resolved.value.at = written.at.clone().and_then(|value| {
            messages.keep(self.resolve_at(&Spanned { value, span: span.clone() }, callers, rows))
        });
        if let Some(reaches) = &mut resolved.value.reaches {
            let name = Spanned { value: reaches.written.clone(), span: span.clone() };
            reaches.resolved = messages.keep(self.resolve_reaches(&name));
        }
        resolved
    }

    /// The port is a Service's, as under `to`, or else a container port.
    fn resolve_reaches(&self, name: &Spanned<Text>) -> Result<(Text, Option<u16>), Diagnostic> {
        let Address { workload, port, .. } = Address::parse(self.mesh, name, "")?;
        let target_port = |number| workload.port(number).map_or(number, |port| port.target_port);
        Ok((workload.short_name.clone(), port.map(target_port)))
    }

    fn check_policy(&self, id: &str, span: &Span) -> Result<(), Diagnostic> {
        let of_network = || self.mesh.network_policies.all.iter().map(|policy| &policy.meta);
        let all = || {
            self.mesh
                .policies
                .iter()
                .map(|policy| &policy.meta)
                .chain(of_network())
                .map(|meta| &*meta.id)
        };
        let is_converted =
            || self.mesh.workloads.iter().any(|pod| pod.mtls.ztunnel_policy.as_deref() == Some(id));
        if self.policies.get_or_init(|| all().collect()).contains(id) || is_converted() {
            return Ok(());
        }
        let elsewhere = all().find(|other| other.rsplit('/').next() == id.rsplit('/').next());
        let help = elsewhere
            .map(|other| format!("did you mean `{other}`?"))
            .or_else(|| did_you_mean(id, all()))
            .unwrap_or_else(|| "write `NAMESPACE/NAME` of a policy in the input, or `none`".into());
        Err(Diagnostic::at(span, format!("unknown policy `{id}`")).help(help))
    }

    /// The value of `at`: a workload, or a caller whose own sidecar refuses.
    fn resolve_at(
        &self,
        name: &Spanned<Text>,
        callers: &Callers,
        rows: &[CallerRow],
    ) -> Result<Text, Diagnostic> {
        if !name.contains('/') {
            return Ok(self.mesh[self.mesh.resolve(name)?].short_name.clone());
        }
        let identity = match callers.parse(name)? {
            CallerName::Account(identity) => Some(identity),
            _ => None,
        };
        let same = rows.iter().map(|row| &row.caller).filter(|caller| caller.identity == identity);
        let closest =
            same.min_by_key(|caller| (caller.name != name.value, caller.workload.is_some()));
        closest.map(|caller| caller.name.clone()).ok_or_else(|| {
            Diagnostic::at(&name.span, format!("`{}` sends none of these requests", name.value))
                .help("`at` takes a workload, or a caller under `from`")
        })
    }
}
