//! The requests of an access log, sent through the manifests.

pub(super) mod command;
mod logged;
mod one_line;
mod pods;
mod readings;
mod reads;
mod tally;
mod view;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use self::logged::{Logged, Place, Skip};
pub(super) use self::one_line::LoggedRequest;
use self::tally::{Row, Tally};
use crate::analysis::{ANY_IDENTITY, Judge, Judgement, PartialRequest};
use crate::check::{self, ProbeOutcome, Status, Testbed};
use crate::commands::output::Progress;
use crate::mesh::Mesh;
use crate::model::{Fault, Note, Programs, RuleRef, Text, Verdict};
use crate::report::answers::simulated_decider;
use crate::report::{gathered, json};

/// The lines of a log that show one request with one verdict.
struct Replayed {
    /// Request keys, without a query.
    request: Vec<(&'static str, Value)>,
    count: u64,
    /// How many of those are other requests, which no rule tells from it.
    alike: u64,
    line: u64,
    logged: Verdict,
    /// Absent when it depends on what is `unknown`.
    now: Option<Verdict>,
    rule: Option<RuleRef>,
    /// The policy of the rule, or of the layer that is `simulated`.
    policy: Option<Text>,
    /// What decided, if it was a layer with no Envoy.
    simulated: Option<String>,
    unknown: BTreeSet<String>,
    /// Whether Envoy did as predicted. `None` when it was not asked.
    confirmed: Option<bool>,
}

crate::model::keywords! {
    /// In the order of a reviewer's interest.
    Finding {
        Blocked = "now blocked",
        Allowed = "now allowed",
        Unknown = "unknown",
        Same = "unchanged",
    }
}

struct Replay<'m> {
    mesh: &'m Mesh,
    /// By their first lines.
    requests: Vec<Replayed>,
    lines: u64,
    /// For each reason, how many lines and the first of them.
    skipped: BTreeMap<Skip, (u64, u64)>,
    notes: Vec<Note>,
    programs: Programs,
    /// The first failure of the rig.
    fault: Option<Fault>,
}

impl Replayed {
    /// As it stands before anything is sent.
    fn new(mesh: &Mesh, row: &Row, judged: Option<&(PartialRequest, Judgement)>) -> Self {
        let Row { logged, count, line, alike } = row;
        let (request, unknown) = match judged {
            Some((partial, judgement)) => {
                (keys(mesh, logged, partial, judgement), judgement.unknown.clone())
            }
            None => (unplaced(mesh, logged), ["server".to_owned()].into()),
        };
        Self {
            request,
            count: *count,
            alike: *alike,
            line: *line,
            logged: logged.decision.verdict,
            now: None,
            rule: None,
            policy: None,
            simulated: None,
            unknown,
            confirmed: None,
        }
    }

    /// Takes Envoy's answer, or with no Envoy the prediction.
    fn settle(&mut self, mesh: &Mesh, partial: &PartialRequest, outcome: ProbeOutcome) {
        self.unknown.extend(outcome.error.map(|fault| fault.message.clone()));
        if let Some(answer) = outcome.actual() {
            let is_at_gateway =
                partial.gateway.is_some_and(|id| answer.at.as_ref() == Some(&mesh[id].short_name));
            let verdict = partial.verdict(answer.verdict, is_at_gateway);
            if partial.ends_at_gateway && verdict == Verdict::Allow {
                self.unknown.insert("server's line".into());
                return;
            }
            self.now = Some(verdict);
            if verdict == answer.verdict {
                (self.rule, self.policy) = (answer.rule.clone(), answer.policy().cloned());
                self.simulated = simulated_decider(mesh, answer);
            }
            self.confirmed = outcome.observed.map(|_| outcome.passed());
        }
    }

    fn finding(&self) -> Finding {
        match (self.logged == Verdict::Allow, self.now.map(|now| now == Verdict::Allow)) {
            (_, None) => Finding::Unknown,
            (true, Some(false)) => Finding::Blocked,
            (false, Some(true)) => Finding::Allowed,
            _ => Finding::Same,
        }
    }
}

/// What the log shows of the request, and nothing that the search has filled in.
fn keys(
    mesh: &Mesh,
    logged: &Logged,
    partial: &PartialRequest,
    judgement: &Judgement,
) -> Vec<(&'static str, Value)> {
    let mut keys = json::request(mesh, &judgement.probe).0;
    keys.retain(|(key, _)| match *key {
        "from" | "to" | "via" | "direct" => true,
        "method" | "path" => logged.http.is_some(),
        "protocol" => partial.protocol.is_some(),
        "host" => partial.fixed.host.is_some(),
        "ip" => partial.ip.is_some(),
        _ => false,
    });
    for (key, value) in &mut keys {
        match (*key, &logged.http) {
            ("from", _) if partial.from.is_none() => *value = json!(ANY_IDENTITY),
            ("path", Some(http)) => *value = json!(mesh.credentials.masked_path(&http.path)),
            _ => {}
        }
    }
    keys
}

fn unplaced(mesh: &Mesh, logged: &Logged) -> Vec<(&'static str, Value)> {
    let to = match &logged.place {
        Place::Unknown(name) => name,
        Place::Server(servers) => &mesh[servers[0].0].short_name,
        Place::Gateway { at, .. } => &mesh[at.0].short_name,
    };
    let from = if logged.source.is_mtls { ANY_IDENTITY } else { "unmeshed" };
    let http = logged.http.iter().flat_map(|http| {
        [("method", json!(http.method)), ("path", json!(mesh.credentials.masked_path(&http.path)))]
    });
    [("from", json!(from)), ("to", json!(to))].into_iter().chain(http).collect()
}

impl<'m> Replay<'m> {
    fn new(tally: Tally<'_, 'm>, judge: &Judge, testbed: Option<&Testbed>) -> Self {
        let mesh = tally.reader.mesh;
        let (mut requests, mut certain, mut probes) = (Vec::new(), Vec::new(), Vec::new());
        for row in tally.rows.iter().filter(|row| row.count > 0) {
            let readings = readings::readings(&tally.reader, &tally.callers, &row.logged);
            let judged = judge
                .judge(&readings)
                .and_then(|judgement| Some((readings.into_iter().next()?, judgement)));
            requests.push(Replayed::new(mesh, row, judged.as_ref()));
            if let Some((partial, judgement)) =
                judged.filter(|(_, judgement)| judgement.unknown.is_empty())
            {
                certain.push((requests.len() - 1, partial));
                probes.push(judgement.probe);
            }
        }
        let progress = Progress::new(probes.len(), "probes");
        let case = check::listed(mesh.clone(), probes);
        let outcome = check::check(
            &case,
            testbed.filter(|_| !certain.is_empty()),
            Default::default(),
            &|sent| progress.advance(sent),
        );
        for ((place, partial), probe) in certain.iter().zip(outcome.probes()) {
            requests[*place].settle(mesh, partial, probe);
        }
        let mut faults = outcome
            .probes()
            .filter(|probe| probe.unsupported().is_none())
            .filter_map(|probe| probe.error);
        let fault = outcome.error.as_ref().or_else(|| faults.next()).cloned();

        let mut notes = mesh.notes.clone();
        notes.iter_mut().for_each(|note| note.is_moot = mesh.is_moot(note));
        let programs = testbed.map(Testbed::programs).unwrap_or_default();
        Self {
            mesh,
            requests: merged(requests),
            lines: tally.lines,
            skipped: tally.skipped,
            notes,
            programs,
            fault,
        }
    }

    /// How many requests of the log have that finding.
    fn total(&self, finding: Finding) -> u64 {
        self.requests
            .iter()
            .filter(|request| request.finding() == finding)
            .map(|request| request.count)
            .sum()
    }

    fn status(&self) -> Status {
        let is_open = self.total(Finding::Unknown) > 0
            || self.skipped.contains_key(&Skip::Unreadable)
            || self.requests.iter().any(|request| request.confirmed == Some(false));
        let changed =
            Status::unless(self.total(Finding::Blocked) + self.total(Finding::Allowed) > 0);
        changed
            .max(if is_open { Status::Unproven } else { Status::Passed })
            .max(self.fault.as_ref().map(Status::of_fault).unwrap_or_default())
    }
}

/// The pods of one workload have many addresses, and are one caller.
fn merged(mut requests: Vec<Replayed>) -> Vec<Replayed> {
    requests.sort_by_key(|request| request.line);
    let key = |one: &Replayed| {
        (
            one.request.clone(),
            one.logged,
            one.now,
            one.rule.clone(),
            one.simulated.clone(),
            one.unknown.clone(),
            one.confirmed,
        )
    };
    let add = |sum: Replayed, other: Replayed| Replayed {
        count: sum.count + other.count,
        alike: sum.alike + other.alike,
        ..sum
    };
    gathered(requests, key).into_iter().filter_map(|same| same.into_iter().reduce(add)).collect()
}
