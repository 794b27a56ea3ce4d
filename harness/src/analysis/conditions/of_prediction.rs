//! The conditions under which other requests fare as a witness does.

use std::sync::Arc;

use super::of_route::as_sent;
use super::term::Term;
use super::{Conditions, Layer};
use crate::analysis::reads_token;
use crate::input::objects::{Action, Attribute, PolicyType, is_identity};
use crate::mesh::Mesh;
use crate::model::{Probe, Protocol, Text, TokenState, Verdict};
use crate::predict::rbac::{Clause, ConstraintMatcher, Rule};
use crate::predict::{
    Attributes, Connection, FilterResult, Prediction, RbacResult, RouteStep, Sender,
};

/// One proxy's filter, as it meets the witness.
struct Place<'a> {
    mesh: &'a Mesh,
    name: &'a Text,
    attributes: &'a Attributes,
    /// Behind a gateway, the request as that saw it.
    behind: Option<&'a Attributes>,
    /// What routes did with the request on its way here.
    routed: &'a [RouteStep],
    verifies_tokens: bool,
}

/// A filter's rules, all of which the witness misses. They become exceptions last, since what is
/// required rules out most of them.
struct Missed<'a> {
    /// Among the exceptions.
    position: usize,
    place: Place<'a>,
    rules: &'a [Arc<Rule<'a>>],
}

impl Conditions {
    /// `outcomes` has the witness in each version of the mesh.
    pub(in crate::analysis) fn of(outcomes: &[(&Mesh, &Probe, &Prediction)]) -> Self {
        let mut conditions = Self::default();
        let has_ambient_caller =
            outcomes.iter().any(|(mesh, probe, _)| mesh.is_ambient(&probe.from));
        let mut missed = Vec::new();
        for (mesh, probe, prediction) in outcomes {
            conditions.add((mesh, probe, prediction), has_ambient_caller, &mut missed);
        }
        for Missed { position, place, rules } in missed.into_iter().rev() {
            let near = rules.iter().filter(|rule| !place.rules_out(rule, &conditions.required));
            let ways: Vec<_> = near.flat_map(|rule| place.ways_to_match(rule)).collect();
            conditions.exceptions.splice(position..position, ways);
        }
        conditions.simplify();
        conditions
    }

    /// `is_ever_ambient` is whether the caller is ambient in any version.
    fn add<'a>(
        &mut self,
        (mesh, probe, prediction): (&'a Mesh, &Probe, &'a Prediction),
        is_ever_ambient: bool,
        missed: &mut Vec<Missed<'a>>,
    ) {
        for (index, step) in prediction.routes.iter().enumerate() {
            // A gateway that stops the request does so whatever route it has.
            let is_stopped = matches!(prediction.answer.verdict, Verdict::Deny | Verdict::BadToken)
                && prediction.answer.at.as_ref() == Some(&step.at);
            if !is_stopped {
                self.add_route(mesh, step, &prediction.routes[..index]);
            }
        }
        for (index, hop) in prediction.hops.iter().enumerate() {
            let name = &mesh[hop.workload].short_name;
            self.layer = self.layer.max(if hop.attributes.http.is_some() {
                Layer::Http
            } else {
                Layer::Tcp
            });
            let behind = (index > 0).then(|| prediction.hops[0].on_arrival());
            let is_earlier = |step: &&RouteStep| {
                step.gateway
                    .is_none_or(|id| prediction.hops[..index].iter().any(|hop| hop.workload == id))
            };
            let routed =
                &prediction.routes[..prediction.routes.iter().take_while(is_earlier).count()];
            // What a request had to get past is of no interest where it is stopped anyway.
            let is_passed = prediction.answer.at.as_ref() != Some(name);
            let mut verifies_tokens = false;
            for (position, step) in hop.steps.iter().enumerate() {
                let place = Place {
                    mesh,
                    name,
                    attributes: hop.before_step(position),
                    behind,
                    routed,
                    verifies_tokens,
                };
                match step {
                    FilterResult::Token(_) => verifies_tokens = true,
                    FilterResult::Rules { set, .. }
                        if set.dry_run || set.action == Action::Audit => {}
                    FilterResult::Rules { set, matched: None, .. } => {
                        if is_passed || set.action == Action::Allow {
                            let position = self.exceptions.len();
                            missed.push(Missed { position, place, rules: set.rules() });
                        }
                    }
                    FilterResult::Rules { matched: Some(rule), result, .. } => {
                        self.required.extend(place.way_taken(rule));
                        if let (RbacResult::Asked(_), Some(provider)) =
                            (result, &rule.policy.provider)
                        {
                            self.remark(authorizer_remark(provider, probe));
                        }
                    }
                }
            }
        }
        if prediction.answer.verdict == Verdict::BadToken {
            self.remark(token_remark(probe));
        }
        if prediction.answer.verdict == Verdict::BadRequest && !probe.protocol.is_http() {
            self.remark(
                if probe.protocol == Protocol::Tls { "that is TLS" } else { "that is not HTTP" }
                    .into(),
            );
        }
        if let Some(words) = refusal_remark(mesh, prediction) {
            self.remark(words);
        }
        // Which way a call takes depends on the kind of its caller, which no rule tells.
        let has_waypoint =
            !probe.direct && mesh.waypoints_in_front_of(probe.to.workload).next().is_some();
        match prediction.connections.first() {
            Some(first) if first.is_to_waypoint => {
                let name = &mesh[first.workload].short_name;
                let kind = if name.contains("waypoint") { "" } else { "the waypoint " };
                self.remark(format!("through {kind}{name}"))
            }
            Some(Connection { sender: Sender::Sidecar { .. }, .. })
                if has_waypoint && probe.via.is_none() =>
            {
                self.remark(match is_ever_ambient {
                    true => "from a caller that is ambient on one side only".into(),
                    false => "from a sidecar, which skips the waypoint".into(),
                });
            }
            Some(Connection { sender: Sender::Ztunnel, is_tunnelled: true, .. })
                if probe.direct =>
            {
                self.remark("from an ambient pod".into())
            }
            _ => {}
        }
        let is_passed_through = matches!(prediction.connections.first(), Some(first) if matches!(first.sender, Sender::Sidecar { knows_service: false }));
        if is_passed_through && !probe.direct && probe.protocol.is_http() {
            self.remark("with a Host for which the caller's sidecar has no Service".into());
        }
    }
}

/// A refusal at the first hop may spare other callers than the witness's.
fn refusal_remark(mesh: &Mesh, prediction: &Prediction) -> Option<String> {
    let (refusal, first) = (prediction.network.refusal.as_ref()?, prediction.connections.first()?);
    let names_peers =
        refusal.policies.iter().any(|policy| policy.peers(PolicyType::Ingress).next().is_some());
    (prediction.answer.verdict == Verdict::Refused
        && refusal.direction == PolicyType::Ingress
        && refusal.at == mesh[first.workload].short_name
        && names_peers)
        .then(|| "from a caller that no NetworkPolicy admits".into())
}

fn authorizer_remark(provider: &str, probe: &Probe) -> String {
    use crate::model::AuthorizerReply::{Allow, Deny, Down, Stated};
    let reply = match &probe.authorizer {
        Allow => "allows it",
        Deny => "denies it",
        Down => "is down",
        Stated(reply) if reply.token.is_some() => "supplies the token",
        Stated(reply) => &format!("answers {}", reply.status),
    };
    format!("if the authorizer {provider} {reply}")
}

fn token_remark(probe: &Probe) -> String {
    let Some(token) = &probe.token else {
        return "with something that is no token in a token's place".into();
    };
    let issuer = token.issuer().unwrap_or("no issuer");
    match (token.state, token.claims.get("aud")) {
        (TokenState::Valid, Some(audience)) => {
            format!("with a token such as one of {issuer} for {audience}")
        }
        (TokenState::Valid, None) => {
            format!("with a token such as one of {issuer} with no audience")
        }
        (state, _) => format!("with a token of {issuer} that is {state}"),
    }
}

impl Place<'_> {
    /// Whether the attribute is the same for the whole class, and so is left out of its words.
    fn is_settled(&self, matcher: &ConstraintMatcher) -> bool {
        match &matcher.constraint.attribute {
            _ if matcher.is_left_out(self.attributes) => true,
            Attribute::Port | Attribute::DestinationIp | Attribute::Experimental { .. } => true,
            Attribute::SourceIp if self.attributes.hides_source => true,
            Attribute::Host => self.routed.iter().any(|step| step.rewrote.host.is_some()),
            Attribute::SourceIp | Attribute::Sni => self.behind.is_some(),
            other if is_identity(other) => self.behind.is_some() || self.attributes.peer.is_none(),
            other => reads_token(other) && !self.verifies_tokens,
        }
    }

    /// `None` if no request of the class can meet the clause.
    fn terms(&self, clause: &Clause) -> Option<Vec<Term>> {
        let (settled, open): (Vec<_>, Vec<_>) =
            clause.iter().partition(|matcher| self.is_settled(matcher));
        let terms = open.into_iter().flat_map(|matcher| {
            let terms = matcher
                .lists()
                .into_iter()
                .filter_map(|list| Term::of(matcher, list, &self.mesh.credentials));
            terms.map(|term| {
                as_sent(
                    self.mesh,
                    Term { seen_at: self.edited_by_then(&term.attribute), ..term },
                    self.routed,
                    self.name,
                )
            })
        });
        settled.iter().all(|matcher| matcher.admits(self.attributes)).then(|| terms.collect())
    }

    /// The proxy's name, if it sees a header otherwise than the gateway before it did.
    fn edited_by_then(&self, attribute: &Attribute) -> Option<Text> {
        let Attribute::Header(header) = attribute else { return None };
        (self.behind?.header(header) != self.attributes.header(header)).then(|| self.name.clone())
    }

    /// The terms of the `from` and the `to` that the witness matches, and those of `when`.
    fn way_taken(&self, rule: &Rule) -> Vec<Term> {
        let is_met =
            |clause: &&Clause| clause.iter().all(|matcher| matcher.admits(self.attributes));
        let clauses =
            [rule.from.iter().find(is_met), rule.to.iter().find(is_met), Some(&rule.when)];
        clauses.into_iter().flatten().filter_map(|clause| self.terms(clause)).flatten().collect()
    }

    /// Whether the rule wants other principals or paths than `required` does. In doubt the answer is no.
    fn rules_out(&self, rule: &Rule, required: &[Term]) -> bool {
        let is_contradicted = |matcher: &ConstraintMatcher| {
            let attribute = &matcher.constraint.attribute;
            let is_as_sent = match attribute {
                Attribute::Principal => true,
                Attribute::Path => self.routed.iter().all(|step| step.rewrote.path.is_none()),
                _ => false,
            };
            is_as_sent
                && !self.is_settled(matcher)
                && required.iter().any(|given| given.excludes_all(attribute, &matcher.values))
        };
        [&rule.from, &rule.to].iter().any(|clauses| {
            !clauses.is_empty() && clauses.iter().all(|clause| clause.iter().any(is_contradicted))
        })
    }

    /// The terms of each `from` with each `to`.
    fn ways_to_match(&self, rule: &Rule) -> Vec<Vec<Term>> {
        let is_on_the_chain = rule.dropped_by(self.attributes.http.is_some()).is_none();
        let Some(when) = self.terms(&rule.when).filter(|_| is_on_the_chain) else {
            return Vec::new();
        };
        let [from, to] = [&rule.from, &rule.to].map(|clauses| match clauses[..] {
            [] => vec![Vec::new()],
            _ => clauses.iter().filter_map(|clause| self.terms(clause)).collect(),
        });
        let pairs = from.iter().flat_map(|from| to.iter().map(move |to| (from, to)));
        pairs.map(|(from, to)| [&from[..], to, &when].concat()).collect()
    }
}
