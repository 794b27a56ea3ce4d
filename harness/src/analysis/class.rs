//! A class of requests as a reader gets it: who calls, on what conditions, and one witness.

use super::conditions::Conditions;
use super::{MeshVersion, Request};
use crate::input::objects::Attribute;
use crate::model::{RuleRef, Text, Verdict};
use crate::predict::Attributes;

/// Every caller that has a certificate of the mesh.
pub(crate) const ANY_IDENTITY: &str = "any-identity";

/// Whom a class is about, the widest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CallerKind {
    Unmeshed,
    AnyIdentity,
    /// The pods of a namespace, which a NetworkPolicy treats otherwise than other pods.
    Namespace,
    /// The identities that a wildcard or a namespace in a rule stands for.
    Pattern,
    /// An account that no workload has.
    Account,
    Workload,
}

#[derive(Clone)]
pub(crate) struct RequestClass {
    pub from: Text,
    pub kind: CallerKind,
    pub conditions: Conditions,
    pub witness: Request,
    /// In the newest version that has the witness.
    pub verdict: Verdict,
    pub rule: Option<RuleRef>,
    /// What the first proxy sees of the witness, if that includes an identity.
    identified: Option<Attributes>,
}

impl RequestClass {
    /// `None` if no version has the witness's caller and port.
    pub fn of(versions: &[MeshVersion], witness: Request) -> Option<Self> {
        Self::of_one(versions, witness, false)
    }

    /// With `is_asked_for`, an identity stands for itself alone, even if no rule names it.
    pub fn of_one(versions: &[MeshVersion], witness: Request, is_asked_for: bool) -> Option<Self> {
        let probes: Vec<_> = versions
            .iter()
            .rev()
            .filter_map(|version| Some((version, version.probe(&witness)?)))
            .collect();
        let predictions: Vec<_> =
            probes.iter().map(|(version, probe)| version.predict(probe)).collect();
        let outcomes: Vec<_> = probes
            .iter()
            .zip(&predictions)
            .map(|((version, probe), prediction)| (version.mesh, probe, prediction))
            .collect();
        let (caller, answer) = (&outcomes.first()?.1.from, &predictions.first()?.answer);
        let mut first_hops = predictions.iter().filter_map(|prediction| prediction.hops.first());
        let identified =
            first_hops.find(|hop| hop.attributes.peer.is_some()).map(|hop| hop.attributes.clone());

        let mut conditions = Conditions::of(&outcomes);
        let (kind, pattern) = match (caller.workload, &caller.identity, &identified) {
            (Some(_), ..) => (CallerKind::Workload, None),
            (_, None, _) => (CallerKind::Unmeshed, None),
            _ if is_asked_for => (CallerKind::Account, None),
            (.., attributes) => {
                match attributes.as_ref().and_then(|seen| conditions.narrow_to_caller(seen)) {
                    None => match caller
                        .identity
                        .as_ref()
                        .filter(|_| is_network_sensitive(versions, &witness, as_a_stranger))
                    {
                        Some(identity) => {
                            (CallerKind::Namespace, Some(format!("{}/*", identity.namespace)))
                        }
                        None => (CallerKind::AnyIdentity, Some(ANY_IDENTITY.into())),
                    },
                    Some((Attribute::Namespace, namespace)) => {
                        (CallerKind::Pattern, Some(format!("{namespace}/*")))
                    }
                    Some((Attribute::TrustDomain, domain)) => {
                        (CallerKind::Pattern, Some(format!("{domain}/ns/*")))
                    }
                    Some((_, principal)) if principal.contains('*') => {
                        (CallerKind::Pattern, Some(principal))
                    }
                    Some(_) => (CallerKind::Account, None),
                }
            }
        };
        if let Some(attributes) = identified.as_ref().filter(|_| pattern.is_none()) {
            // Its identity may differ between the versions, and then the terms on it stay.
            conditions = conditions.for_caller(attributes).unwrap_or(conditions);
        }
        let from_any_address = |request: &Request| Request { ip: None, ..request.clone() };
        if let Some(ip) =
            witness.ip.filter(|_| is_network_sensitive(versions, &witness, from_any_address))
        {
            conditions.remark(format!("from an address that NetworkPolicies take as they do {ip}"));
        }
        let from = pattern.map_or_else(|| caller.name.clone(), Text::from);
        Some(Self {
            from,
            kind,
            conditions,
            witness,
            verdict: answer.verdict,
            rule: answer.rule.clone(),
            identified,
        })
    }

    pub(super) fn on_any_layer(&self) -> Self {
        Self { conditions: self.conditions.on_any_layer(), ..self.clone() }
    }

    /// Whether it already tells of every request of `other`, a class of the same port.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let witness = &other.witness;
        let for_other = || match (&other.identified, other.kind) {
            (Some(attributes), CallerKind::Account | CallerKind::Workload) => self
                .conditions
                .for_caller(attributes)
                .is_some_and(|own| own.include(&other.conditions)),
            _ => self.conditions.include(&other.conditions),
        };
        match self.kind {
            _ if (self.kind, &self.from) == (other.kind, &other.from) => {
                self.conditions.include(&other.conditions)
            }
            // Anyone can leave mTLS out, but the ordinary call of a sidecar is still worth a line.
            CallerKind::Unmeshed => {
                let is_ordinary =
                    witness.port.via.is_none() && !witness.port.direct && witness.host.is_none();
                other.identified.is_none()
                    && !(other.kind == CallerKind::AnyIdentity && is_ordinary)
                    && for_other()
            }
            CallerKind::AnyIdentity => witness.from.identities() != [None; 2] && for_other(),
            CallerKind::Namespace => {
                let namespaces = |request: &Request| {
                    request
                        .from
                        .identities()
                        .map(|identity| identity.map(|identity| identity.namespace.clone()))
                };
                namespaces(&self.witness) == namespaces(witness) && for_other()
            }
            CallerKind::Pattern => other.identified.is_some() && for_other(),
            CallerKind::Account | CallerKind::Workload => false,
        }
    }
}

/// Whether an edit of the witness makes the difference between a refusal and none.
fn is_network_sensitive(
    versions: &[MeshVersion],
    witness: &Request,
    edit: impl Fn(&Request) -> Request,
) -> bool {
    let edited = edit(witness);
    edited != *witness
        && versions.iter().any(|version| {
            let is_refused = |request| {
                version
                    .probe(request)
                    .map(|probe| version.predict(&probe).answer.verdict == Verdict::Refused)
            };
            is_refused(witness) != is_refused(&edited)
        })
}

fn as_a_stranger(request: &Request) -> Request {
    Request { from: request.from.as_a_stranger(), ..request.clone() }
}
