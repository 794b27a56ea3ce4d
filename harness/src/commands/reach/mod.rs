//! Who can reach what: each class of allowed requests, with a witness that Envoy confirms.

pub(super) mod command;
mod csv;
mod html;
#[cfg(test)]
mod tests;
mod view;

use std::sync::Arc;

use crate::analysis::{
    CallerKind, Callers, Gap, Gaps, MeshPair, MeshVersion, NamedTokens, ReachFinder, Request,
    RequestClass,
};
use crate::check::{self, CaseOutcome, ProbeOutcome, Status, Testbed};
use crate::commands::output::Progress;
use crate::mesh::{Mesh, WorkloadKind};
use crate::model::{
    Assumption, Authorizer, AuthorizerReply, FaultKind, Note, Omission, Probe, Programs, RuleRef,
    Text, Token, WorkloadId,
};
use crate::report::answers::{in_brief, rule_span, simulated_decider};

/// Which part of the whole is asked for.
struct Question {
    from: Callers,
    /// Workloads, and one of their ports.
    to: Option<(Vec<WorkloadId>, Option<u16>)>,
    via: Option<WorkloadId>,
}

/// One class of the requests that are allowed.
struct Edge {
    from: Text,
    kind: CallerKind,
    /// `WORKLOAD:PORT`, with `*` for the ports that nothing names.
    to: String,
    workload: WorkloadId,
    /// Whether the port is a container port, which is dialled at the pod's own address.
    direct: bool,
    via: Option<Text>,
    when: String,
    is_unconditional: bool,
    rule: Option<RuleRef>,
}

struct Reach {
    /// Each has the probe of `outcome` at its position as its witness.
    edges: Vec<Edge>,
    outcome: CaseOutcome,
    /// The workloads that were asked about.
    servers: Vec<WorkloadId>,
    tokens: Vec<Arc<Token>>,
    /// Why an edge may be missing.
    gaps: Gaps,
    notes: Vec<Note>,
    programs: Programs,
}

impl Edge {
    fn new(mesh: &Mesh, class: RequestClass, probe: &Probe) -> Self {
        let RequestClass { from, kind, conditions, witness, rule, .. } = class;
        let workload = probe.to.workload;
        let to = match witness.port.stands_for_the_rest {
            true => format!("{}:*", mesh[workload].short_name),
            false => probe.to.name.to_string(),
        };
        let via = probe.via.as_ref().map(|via| via.name.clone());
        Self {
            from,
            kind,
            to,
            workload,
            direct: probe.direct,
            via,
            when: conditions.to_string(),
            is_unconditional: conditions.ask_nothing(),
            rule,
        }
    }

    /// Where the requests go, and by which way.
    fn destination(&self) -> String {
        match (&self.via, self.direct) {
            (Some(gateway), _) => format!("{} via {gateway}", self.to),
            (None, true) => format!("{} at the pod's address", self.to),
            (None, false) => self.to.clone(),
        }
    }
}

/// Gives the witness's token a name, and so too an authorizer that supplies it.
fn named(tokens: &mut NamedTokens, witness: Request) -> Request {
    let AuthorizerReply::Stated(reply) = &witness.authorizer else { return tokens.named(witness) };
    let Some(token) = tokens.named(Request { token: reply.token.clone(), ..witness.clone() }).token
    else {
        return tokens.named(witness);
    };
    let reply = Authorizer {
        name: format!("supplies-{}", token.name).into(),
        token: Some(token),
        ..Authorizer::clone(reply)
    };
    tokens.named(Request { authorizer: AuthorizerReply::Stated(reply.into()), ..witness })
}

impl Reach {
    fn find(meshes: MeshPair, question: Question, testbed: Option<&Testbed>) -> Self {
        let programs = testbed.map(Testbed::programs).unwrap_or_default();
        let (mesh, versions) = (&meshes.mesh, [MeshVersion::new(&meshes, 0, &programs.versions())]);
        let finder = ReachFinder::new(&versions, question.from, question.via);
        // A gateway is a way to other workloads, unless it is asked about.
        let servers = mesh.workloads.iter().filter(|workload| {
            !matches!(workload.kind, WorkloadKind::Gateway | WorkloadKind::Waypoint)
        });
        let (servers, port) = question
            .to
            .clone()
            .unwrap_or_else(|| (servers.map(|workload| workload.id).collect(), None));

        let (mut edges, mut probes, mut tokens, mut gaps) =
            (Vec::new(), Vec::new(), NamedTokens::default(), Gaps::default());
        let searched = Progress::new(servers.len(), "workloads");
        for workload in servers.iter().map(|id| &mesh[*id]) {
            let (classes, missing) = finder.at(workload);
            searched.advance(1);
            missing.into_iter().for_each(|gap| gaps.add_about(gap, [&workload.short_name]));
            for class in classes
                .into_iter()
                .filter(|class| port.is_none_or(|port| class.witness.port.number == port))
            {
                let Some(probe) = versions[0].probe(&named(&mut tokens, class.witness.clone()))
                else {
                    continue;
                };
                edges.push(Edge::new(mesh, class, &probe));
                probes.push(probe);
            }
        }
        drop(searched);
        gaps.add_about(
            Gap::SecondGateway,
            finder.second_gateways().map(|gateway| &gateway.short_name),
        );
        let mut notes = mesh.notes.clone();
        notes.iter_mut().for_each(|note| note.is_moot = mesh.is_moot(note));
        notes.extend(
            (mesh.routes.are_assumed && edges.iter().any(|edge| edge.via.is_some()))
                .then(|| Note::new(Assumption::RouteForVia)),
        );
        if question.to.is_none() {
            let unread = mesh
                .unread_workloads()
                .map(|object| format!("{} {}", object.kind, object.meta().id));
            gaps.add_about(Gap::UnreadWorkloads, unread);
            let services = &mesh.services_without_pods;
            notes.extend(
                (!services.is_empty())
                    .then(|| Note::about(Omission::ServicesWithoutPods, services)),
            );
        }

        let progress = Progress::new(probes.len(), "probes");
        let testbed = testbed.filter(|_| !probes.is_empty());
        let outcome = check::check(
            &check::listed(mesh.clone(), probes),
            testbed,
            Default::default(),
            &|sent| progress.advance(sent),
        );
        for probe in outcome.probes().filter(|probe| !probe.passed()) {
            gaps.add(probe.unsupported().map_or(Gap::Unconfirmed, |fault| {
                Gap::UnsupportedWorkload(fault.message.as_str().into())
            }));
        }
        Self { edges, outcome, servers, tokens: tokens.tokens, gaps, notes, programs }
    }

    fn mesh(&self) -> &Mesh {
        &self.outcome.case.mesh
    }

    fn rows(&self) -> impl Iterator<Item = Row<'_>> + Clone {
        self.edges.iter().zip(self.outcome.probes()).map(|(edge, witness)| Row {
            reach: self,
            edge,
            witness,
        })
    }

    fn status(&self) -> Status {
        let faults =
            self.outcome.probes().filter_map(|probe| probe.error).chain(&self.outcome.error);
        let faults =
            faults.filter(|fault| fault.kind != FaultKind::Unsupported).map(Status::of_fault);
        faults.fold(if self.gaps.is_empty() { Status::Passed } else { Status::Unproven }, Ord::max)
    }
}

/// An edge with its witness.
#[derive(Clone, Copy)]
struct Row<'r> {
    reach: &'r Reach,
    edge: &'r Edge,
    witness: ProbeOutcome<'r>,
}

impl Row<'_> {
    /// Whether Envoy did as predicted. `None` when it was not asked.
    fn is_confirmed(&self) -> Option<bool> {
        self.reach.programs.envoy.as_ref().map(|_| self.witness.passed())
    }

    fn is_simulated(&self) -> bool {
        self.witness.predicted.is_some_and(|answer| answer.simulated.is_some())
    }

    /// What stands against the witness, if anything does.
    fn doubt(&self) -> Option<String> {
        let observed = || {
            Some(format!(
                "Envoy did: {}",
                in_brief(&self.witness.observed?.answer, &self.witness.disagreements())
            ))
        };
        self.witness
            .error
            .map(ToString::to_string)
            .or_else(observed)
            .filter(|_| !self.witness.passed())
    }

    /// What lets the requests in.
    fn reason(&self) -> String {
        let mesh = self.reach.mesh();
        if let Some(words) =
            self.witness.predicted.and_then(|answer| simulated_decider(mesh, answer))
        {
            return words;
        }
        match (&self.edge.rule, mesh[self.edge.workload].kind) {
            (Some(rule), _) => rule_span(mesh, rule)
                .map_or_else(|| rule.to_string(), |span| format!("{rule} ({span})")),
            (None, WorkloadKind::Unmeshed | WorkloadKind::External) => "it has no proxy".into(),
            (None, _) => "no ALLOW policy applies".into(),
        }
    }
}
