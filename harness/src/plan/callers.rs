//! The values of `from`, other than `anyone`.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use crate::input::case::Matrix;
use crate::mesh::{Mesh, Workload, WorkloadKind};
use crate::model::source::{Diagnostic, Spanned};
use crate::model::{Caller, Identity, Text, WorkloadId};

pub(super) const ANYONE: &str = "anyone";
const UNMESHED: &str = "unmeshed";

/// What a value of `from` names.
pub(super) enum CallerName<'m> {
    Unmeshed,
    Workload(&'m Workload),
    /// `NAMESPACE/ACCOUNT`, or a full principal.
    Account(Identity),
}

/// Reads the callers of one case.
pub(super) struct Callers<'m> {
    pub mesh: &'m Mesh,
    pods_by_account: OnceCell<HashMap<&'m Identity, Vec<&'m Workload>>>,
}

impl<'m> Callers<'m> {
    pub fn new(mesh: &'m Mesh) -> Self {
        Self { mesh, pods_by_account: OnceCell::new() }
    }

    pub fn parse(&self, name: &Spanned<Text>) -> Result<CallerName<'m>, Diagnostic> {
        let text = &*name.value;
        let parts: Vec<&str> = text.split('/').collect();
        let well_formed = parts.iter().all(|part| is_spiffe_segment(part));
        let account = |domain: &str, namespace: &str, account: &str| {
            let identity = Identity {
                trust_domain: domain.into(),
                namespace: namespace.into(),
                account: account.into(),
            };
            self.pods_of(&identity).iter().try_for_each(|pod| check_can_call(pod, name))?;
            Ok(CallerName::Account(identity))
        };
        match parts[..] {
            [UNMESHED] => Ok(CallerName::Unmeshed),
            [_] => {
                let found = self.mesh.resolve_or(name, &[ANYONE, UNMESHED]).map_err(|error| {
                    let others = "a caller may also be NAMESPACE/ACCOUNT, or `unmeshed`";
                    let own = error.help.as_ref().filter(|help| !help.ends_with('?'));
                    match own.map(|help| format!("{help}; {others}")) {
                        Some(help) => error.help(help),
                        None => error,
                    }
                });
                let workload = &self.mesh[found?];
                check_can_call(workload, name).map(|()| CallerName::Workload(workload))
            }
            [namespace, name] if well_formed => {
                account(&self.mesh.config.trust_domain, namespace, name)
            }
            [domain, "ns", namespace, "sa", name] if well_formed => {
                account(domain, namespace, name)
            }
            _ => {
                let help = match text.strip_prefix("spiffe://") {
                    Some(principal) => format!("leave the scheme out: `{principal}`"),
                    None => "write a workload, `NAMESPACE/ACCOUNT`, \
                             `DOMAIN/ns/NAMESPACE/sa/ACCOUNT`, `unmeshed` or `anyone`"
                        .to_owned(),
                };
                Err(Diagnostic::at(&name.span, format!("`{text}` is not a caller")).help(help))
            }
        }
    }

    /// The callers that a value of `from` stands for. See [`Self::of_account`] for `apart`.
    pub fn resolve(
        &self,
        name: &Spanned<Text>,
        apart: &HashSet<WorkloadId>,
    ) -> Result<Vec<Caller>, Diagnostic> {
        Ok(match self.parse(name)? {
            CallerName::Unmeshed => vec![unmeshed()],
            CallerName::Workload(workload) => vec![caller_of(workload)],
            CallerName::Account(identity) => self.of_account(&identity, &name.value, apart),
        })
    }

    /// An account calls as its pods do, or as a pod with a sidecar and no labels if it has none.
    /// Where its pods call in different ways there is one caller for each way, named after a
    /// workload. Each workload in `apart` gets a caller of its own.
    pub fn of_account(
        &self,
        identity: &Identity,
        name: &Text,
        apart: &HashSet<WorkloadId>,
    ) -> Vec<Caller> {
        let (mut pods, mut seen) = (self.pods_of(identity).to_vec(), HashSet::new());
        if pods.len() > 1 {
            pods.retain(|pod| seen.insert((self.mesh.outbound_settings(pod), apart.get(&pod.id))));
        }
        let name = name.clone();
        match pods[..] {
            [] => vec![Caller { name, identity: Some(identity.clone()), workload: None }],
            [pod] => vec![Caller { name, ..caller_of(pod) }],
            _ => pods.into_iter().map(caller_of).collect(),
        }
    }

    /// The workloads that run under an account, with a sidecar or without. A waypoint makes no
    /// calls of its own, and is left out.
    pub fn pods_of(&self, identity: &Identity) -> &[&'m Workload] {
        let index = self.pods_by_account.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            let pods = self.mesh.workloads.iter().filter(|pod| pod.runs_an_application());
            for pod in pods.filter(|pod| pod.unsupported.is_none() || pod.has_mixed_pods()) {
                index.entry(&pod.identity).or_default().push(pod);
            }
            index
        });
        index.get(identity).map_or(&[], Vec::as_slice)
    }

    /// The workloads that a matrix's exceptions name under `from`.
    pub fn excepted_workloads(&self, matrix: &Matrix) -> HashSet<WorkloadId> {
        let names = matrix.except.iter().flat_map(|entry| &entry.keys.from);
        let workload = |name: &Spanned<Text>| match self.parse(name) {
            Ok(CallerName::Workload(workload)) => Some(workload.id),
            _ => None,
        };
        names.filter_map(workload).collect()
    }
}

/// `name` is the value of `from` that stands for the workload.
pub(super) fn check_can_call(workload: &Workload, name: &Spanned<Text>) -> Result<(), Diagnostic> {
    let refuse = |reason: &str| {
        Diagnostic::at(&name.span, format!("`{}` cannot call: {reason}", workload.short_name))
    };
    match &workload.unsupported {
        Some(reason) => Err(refuse(reason)),
        None if workload.kind == WorkloadKind::External => Err(refuse("it is an external host")
            .help("for a caller outside the cluster, write `from: unmeshed` and its `ip`")),
        None if workload.kind == WorkloadKind::Waypoint => {
            Err(refuse("it is a waypoint, which only passes calls on"))
        }
        None => Ok(()),
    }
}

/// A workload as the sender of a probe.
pub(crate) fn caller_of(workload: &Workload) -> Caller {
    Caller {
        name: workload.short_name.clone(),
        identity: workload.is_meshed().then(|| workload.identity.clone()),
        workload: Some(workload.id),
    }
}

pub(crate) fn unmeshed() -> Caller {
    Caller { name: UNMESHED.into(), identity: None, workload: None }
}

/// Whether it has only the characters that the SPIFFE ID standard allows.
pub(super) fn is_spiffe_segment(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
