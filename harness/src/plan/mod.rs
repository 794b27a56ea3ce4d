//! Matrices expanded into probes and their expectations.

mod call;
mod callers;
mod columns;
mod counters;
pub(crate) mod defaults;
mod everywhere;
mod except;
mod expect;
mod listed;
mod matrix;
mod probe_id;
mod room;
mod rows;
mod saved_id;
mod sources;
mod targets;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use call::{call, is_removed_by_sidecars};
pub(crate) use callers::{caller_of, unmeshed};
pub(crate) use listed::callers_named;
pub(crate) use probe_id::{id, keys, masked_keys};
pub(crate) use room::{MAX_PROBES, Room};
pub(crate) use saved_id::{masked_id, masked_names};
use semver::VersionReq;
pub(crate) use targets::{service_port, target_of};

use self::callers::Callers;
use self::except::Expectations;
use self::expect::Names;
use self::matrix::ResolvedMatrix;
use self::room::{too_many_probes, too_much_text};
use self::rows::Rows;
use crate::input::case::{Case, Expectation, Matrix, check_sni};
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, Diagnostics, Span, Spanned, quoted};
use crate::model::{Branch, Counters, Note, Probe, Text, Token, Versions, masked_host};

/// Everything that a case sends and asks.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    /// In the order of the file; within a matrix, later keys vary faster.
    pub probes: Vec<PlannedProbe>,
    pub matrices: Vec<PlannedMatrix>,
    /// The `stats` that the author wrote.
    pub counters: Counters,
    /// What the requests take for granted or leave out.
    pub notes: Vec<Note>,
    /// What is left for the run's further cases.
    pub room: Room,
}

/// The probes that came from one entry of `requests`.
#[derive(Debug)]
pub(crate) struct PlannedMatrix {
    pub probes: Range<usize>,
    pub span: Span,
}

/// A probe, its name, and what the author expects of it.
#[derive(Clone, Debug)]
pub(crate) struct PlannedProbe {
    /// Unique in its case: `FROM -> TO`, then `key=value` for each key that is not at its default.
    pub id: String,
    pub probe: Probe,
    /// The matrix's `expect`, then each `except` entry whose request keys match.
    expectations: Arc<[Arc<VersionedExpectation>]>,
}

/// An expectation that holds on some versions of Envoy and Istio, or on all where it names none.
#[derive(Debug)]
struct VersionedExpectation {
    envoy: Vec<VersionReq>,
    istio: Vec<VersionReq>,
    expect: Spanned<Expectation>,
}

impl Plan {
    /// Puts in each probe's place one for each of its `branches`, if it has any. Where there are
    /// several, each has its name in its id. Fails past the [`Room`].
    pub fn split(
        &mut self,
        mut branches: impl FnMut(&Probe) -> Vec<(String, Arc<Branch>)>,
    ) -> Result<(), Diagnostic> {
        // They go round in one buffer, since there may be no room for a second.
        let (mut probes, mut done) = (VecDeque::from(std::mem::take(&mut self.probes)), 0);
        for matrix in &mut self.matrices {
            let start = done;
            for _ in matrix.probes.clone() {
                let Some(planned) = probes.pop_front() else { break };
                self.room.give_back(&planned.id);
                let found = branches(&planned.probe);
                for copy in planned.on_branches(found) {
                    self.room.take(&copy.id, &matrix.span)?;
                    if probes.len() == probes.capacity() {
                        probes.reserve_exact(probes.len() / 8 + 1);
                    }
                    probes.push_back(copy);
                    done += 1;
                }
            }
            matrix.probes = start..done;
        }
        self.probes = probes.into();
        Ok(())
    }
}

impl PlannedProbe {
    fn on_branches(self, branches: Vec<(String, Arc<Branch>)>) -> Vec<Self> {
        let is_named = branches.len() > 1;
        let copy = |(name, branch): (String, _)| {
            let mut copy = self.clone();
            copy.probe.branch = Some(branch);
            if is_named {
                copy.id.push_str(" branch=");
                probe_id::push_word(&mut copy.id, &name);
                copy.id.shrink_to_fit();
            }
            copy
        };
        let mut copies: Vec<_> = branches.into_iter().map(copy).collect();
        number_repeats(&mut copies);
        if copies.is_empty() { vec![self] } else { copies }
    }

    /// Where its request is one of several probes, what tells this one from the others.
    pub fn branch_name(&self) -> Option<&str> {
        self.probe.branch.as_ref().and(self.id.rsplit_once(" branch=")).map(|parts| parts.1)
    }

    pub fn expectation(&self, versions: &Versions) -> Option<&Spanned<Expectation>> {
        let admit = |ranges: &[VersionReq], version| {
            ranges.is_empty() || ranges.iter().any(|range| range.matches(version))
        };
        let holds = |candidate: &&Arc<VersionedExpectation>| {
            admit(&candidate.envoy, &versions.envoy) && admit(&candidate.istio, &versions.istio)
        };
        self.expectations.iter().rev().find(holds).map(|found| &found.expect)
    }
}

/// Every probe of a case, with what is expected of it.
pub(crate) fn expand(mesh: &Mesh, case: &Case, room: Room) -> Result<Plan, Diagnostics> {
    match (
        expand_matrices(mesh, &case.tokens, &case.requests, room),
        counters::resolve(mesh, &case.stats),
    ) {
        (Ok(plan), Ok(counters)) => Ok(Plan { counters, ..plan }),
        (plan, counters) => Err(plan.err().into_iter().chain(counters.err()).flatten().collect()),
    }
}

/// As [`expand`], for requests that stand in no case.
pub(crate) fn expand_matrices(
    mesh: &Mesh,
    tokens: &[Arc<Token>],
    matrices: &[Matrix],
    room: Room,
) -> Result<Plan, Diagnostics> {
    let mut messages = Messages::default();
    let callers = Callers::new(mesh);
    let rows = Rows::new(&callers, matrices);
    let names = Names::new(mesh);

    let mut entries = Vec::new();
    let (mut total, mut text) = (0_usize, 0_usize);
    for matrix in matrices {
        let resolved = (!matrix::is_too_wide(mesh, &matrix.keys))
            .then(|| ResolvedMatrix::resolve(mesh, &rows, tokens, matrix, &mut messages));
        total = total.saturating_add(resolved.as_ref().map_or(0, ResolvedMatrix::size));
        let Some(resolved) = resolved.filter(|_| total <= room.probes) else {
            messages.errors.push(too_many_probes(&matrix.span));
            break;
        };
        // Most of a long id is its path, which can be told without making the probes.
        text = text.saturating_add(resolved.bytes_of_paths());
        if text > room.id_bytes {
            messages.errors.push(too_much_text(&matrix.span));
            break;
        }
        let expectations =
            Expectations::resolve(&names, &callers, &resolved, tokens, matrix, &mut messages);
        entries.push((matrix, resolved, expectations));
    }
    messages.stop_on_error()?;

    let mut plan = Plan { probes: Vec::with_capacity(total), room, ..Plan::default() };
    for (matrix, resolved, mut expectations) in entries {
        let start = plan.probes.len();
        let made = resolved.try_for_each(|mut probe| {
            let expectations = expectations.of(&probe);
            probe.watched = watched(&expectations);
            let id = id(mesh, &probe);
            plan.room.take(&id, &matrix.span)?;
            plan.probes.push(PlannedProbe { id, probe, expectations });
            Ok(())
        });
        made.map_err(|error| vec![error])?;
        messages.errors.extend(expectations.unmatched());
        messages.errors.extend(unsendable_name(&plan.probes[start..], matrix));
        plan.matrices
            .push(PlannedMatrix { probes: start..plan.probes.len(), span: matrix.span.clone() });
    }
    messages.stop_on_error()?;

    number_repeats(&mut plan.probes);
    plan.notes = messages.notes;
    Ok(plan)
}

/// The headers that any of the expectations asks about, if one asks what the application received.
fn watched(expectations: &[Arc<VersionedExpectation>]) -> Option<Arc<[Text]>> {
    let mut asked =
        expectations.iter().filter_map(|versioned| versioned.expect.received.as_ref()).peekable();
    asked.peek()?;
    let names: BTreeSet<_> =
        asked.flat_map(|received| &received.headers).map(|(name, _)| name).collect();
    Some(names.into_iter().cloned().collect())
}

/// Any host can be sent in a header, but only a DNS name can be the default of `sni`.
fn unsendable_name(probes: &[PlannedProbe], matrix: &Matrix) -> Option<Diagnostic> {
    let names = probes.chunk_by(|left, right| left.probe.sni == right.probe.sni);
    let invalid = names.filter(|same| check_sni(&same[0].probe.sni).is_err()).flatten();
    let mut invalid = invalid.map(|planned| &planned.probe);
    let probe = invalid.find(|probe| probe.call.tls.is_some())?;
    let host = quoted(&masked_host(&probe.host));
    let message = format!("the host {host} cannot be the server name of TLS");
    Some(Diagnostic::at(&matrix.span, message).help("add `sni` with a DNS name, or `sni: \"\"`"))
}

fn number_repeats(probes: &mut [PlannedProbe]) {
    let mut seen = HashMap::<&str, u32>::with_capacity(probes.len());
    let ordinals: Vec<u32> = probes
        .iter()
        .map(|planned| *seen.entry(&planned.id).and_modify(|count| *count += 1).or_insert(1))
        .collect();
    for (planned, ordinal) in probes.iter_mut().zip(ordinals).filter(|(_, ordinal)| *ordinal > 1) {
        let _ = write!(planned.id, " #{ordinal}");
    }
}

/// The errors and notes that expanding a case gives.
#[derive(Default)]
struct Messages {
    errors: Diagnostics,
    notes: Vec<Note>,
}

impl Messages {
    /// The value, or nothing once its error is recorded.
    fn keep<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }

    fn assume(&mut self, note: Note) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn stop_on_error(&mut self) -> Result<(), Diagnostics> {
        if self.errors.is_empty() { Ok(()) } else { Err(std::mem::take(&mut self.errors)) }
    }
}
