//! The values of `from`.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::Messages;
use crate::input::case::{Exception, Matrix};
use crate::mesh::{Mesh, Workload, WorkloadKind};
use crate::model::source::{Diagnostic, Spanned};
use crate::model::{Assumption, Caller, Identity, Note, Text};

pub(super) const ANYONE: &str = "anyone";
const UNMESHED: &str = "unmeshed";

/// One row of a matrix.
#[derive(Clone)]
pub(super) struct CallerRow<'a> {
    pub caller: Arc<Caller>,
    /// A `default` account that `anyone` brings in calls only the targets of its own namespace.
    pub only_within: Option<&'a str>,
}

/// Reads the callers of one case.
pub(super) struct Callers<'a> {
    mesh: &'a Mesh,
    matrices: &'a [Matrix],
    anyone: OnceCell<Anyone>,
}

/// The part of `anyone` that is the same for every target.
struct Anyone {
    known: Vec<Arc<Caller>>,
    outsiders: [Arc<Caller>; 2],
    /// The identities in `known` that stand for no workload.
    accounts: HashSet<Option<Identity>>,
}

impl<'a> Callers<'a> {
    pub fn new(mesh: &'a Mesh, matrices: &'a [Matrix]) -> Self {
        Self { mesh, matrices, anyone: OnceCell::new() }
    }

    /// The rows of a matrix whose targets live in `namespaces`.
    pub fn rows(
        &self,
        names: &[Spanned<Text>],
        namespaces: &BTreeSet<&'a str>,
        messages: &mut Messages,
    ) -> Vec<CallerRow<'a>> {
        let row = |caller: &Arc<Caller>| CallerRow { caller: caller.clone(), only_within: None };
        let mut rows = Vec::new();
        for name in names {
            if &*name.value != ANYONE {
                rows.extend(messages.keep(self.one(name)).map(|caller| row(&Arc::new(caller))));
                continue;
            }
            let anyone = self.anyone.get_or_init(|| self.gather(messages));
            rows.extend(anyone.known.iter().map(row));
            for &namespace in namespaces {
                let caller = self.account(namespace, "default");
                if !anyone.accounts.contains(&caller.identity) {
                    rows.push(CallerRow { caller: Arc::new(caller), only_within: Some(namespace) });
                }
            }
            rows.extend(anyone.outsiders.iter().map(row));
        }
        rows
    }

    /// Any value of `from` but `anyone`.
    pub fn one(&self, name: &Spanned<Text>) -> Result<Caller, Diagnostic> {
        let text = &*name.value;
        let parts: Vec<&str> = text.split('/').collect();
        let well_formed = parts.iter().all(|part| is_spiffe_segment(part));
        match parts[..] {
            [UNMESHED] => Ok(unmeshed()),
            [_] => self.workload(name),
            [namespace, account] if well_formed => Ok(self.account(namespace, account)),
            [domain, "ns", namespace, "sa", account] if well_formed => {
                let identity = Identity {
                    trust_domain: domain.into(),
                    namespace: namespace.into(),
                    account: account.into(),
                };
                Ok(Caller { name: name.value.clone(), identity: Some(identity), workload: None })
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

    /// `except` goes by identity. With every pod on the `default` account, excepting one workload
    /// excepts them all, and that must not pass without a word.
    pub fn note_shared_identities(
        &self,
        entries: &[Exception],
        rows: &[CallerRow],
        messages: &mut Messages,
    ) {
        let names = entries.iter().flat_map(|entry| &entry.keys.from);
        let named: Vec<_> = names.flat_map(|name| self.one(name)).collect();
        let workloads: HashSet<_> = named.iter().filter_map(|caller| caller.workload).collect();
        let identities: HashSet<_> = named
            .iter()
            .filter_map(|caller| caller.workload.and(caller.identity.as_ref()))
            .collect();
        let others: BTreeSet<_> = (rows.iter().map(|row| &row.caller))
            .filter(|caller| caller.workload.is_some_and(|id| !workloads.contains(&id)))
            .filter(|caller| {
                caller.identity.as_ref().is_some_and(|identity| identities.contains(identity))
            })
            .map(|caller| &caller.name)
            .collect();
        if !others.is_empty() {
            messages.assume(Note::about(Assumption::SharedIdentityExcepted, others));
        }
    }

    fn workload(&self, name: &Spanned<Text>) -> Result<Caller, Diagnostic> {
        let workload = &self.mesh[self.mesh.resolve_or(name, &[ANYONE, UNMESHED])?];
        let refuse = |reason: &str| {
            Diagnostic::at(&name.span, format!("`{}` cannot call: {reason}", workload.short_name))
        };
        match &workload.unsupported {
            Some(reason) => Err(refuse(reason)),
            None if workload.kind == WorkloadKind::External => {
                Err(refuse("it is an external host")
                    .help("for a caller outside the cluster, write `from: unmeshed` and its `ip`"))
            }
            None => Ok(caller_of(workload)),
        }
    }

    fn account(&self, namespace: &str, account: &str) -> Caller {
        let identity = Identity {
            trust_domain: self.mesh.config.trust_domain.as_str().into(),
            namespace: namespace.into(),
            account: account.into(),
        };
        let name = format!("{namespace}/{account}").into();
        Caller { name, identity: Some(identity), workload: None }
    }

    fn gather(&self, messages: &mut Messages) -> Anyone {
        let (usable, left_out): (Vec<_>, Vec<_>) = (self.mesh.workloads.iter())
            .filter(|workload| workload.kind != WorkloadKind::External)
            .partition(|workload| workload.unsupported.is_none());
        if !left_out.is_empty() {
            let names = left_out.iter().map(|workload| &workload.short_name);
            messages.assume(Note::about(Assumption::AnyoneLeavesOut, names));
        }
        let mut known: Vec<_> =
            usable.into_iter().map(|workload| Arc::new(caller_of(workload))).collect();

        let written = self.matrices.iter().flat_map(|matrix| {
            let excepted = matrix.except.iter().flat_map(|entry| &entry.keys.from);
            matrix.keys.from.iter().chain(excepted)
        });
        let mut accounts = HashSet::new();
        // A name that is no caller is reported by the entry that holds it.
        for caller in written.filter(|name| name.contains('/')).flat_map(|name| self.one(name)) {
            if accounts.insert(caller.identity.clone()) {
                known.push(Arc::new(caller));
            }
        }

        let named = accounts.iter().flatten().map(|identity| &*identity.namespace);
        let taken: HashSet<&str> =
            (self.mesh.workloads.iter().map(|workload| workload.namespace.as_str()))
                .chain(self.mesh.policies.iter().map(|policy| policy.meta.namespace.as_str()))
                .chain(named)
                .collect();
        let mut unrelated = "stranger".to_owned();
        while taken.contains(unrelated.as_str()) {
            unrelated.push_str("-x");
        }
        let outsiders = [self.account(&unrelated, "stranger"), unmeshed()].map(Arc::new);
        Anyone { known, outsiders, accounts }
    }
}

/// A workload as the sender of a probe.
pub(crate) fn caller_of(workload: &Workload) -> Caller {
    let has_proxy = matches!(workload.kind, WorkloadKind::Sidecar | WorkloadKind::Gateway);
    Caller {
        name: workload.short_name.clone(),
        identity: has_proxy.then(|| workload.identity.clone()),
        workload: Some(workload.id),
    }
}

fn unmeshed() -> Caller {
    Caller { name: UNMESHED.into(), identity: None, workload: None }
}

/// The characters that the SPIFFE ID standard allows.
fn is_spiffe_segment(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
