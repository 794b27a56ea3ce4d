//! Which entries of `except` a probe matches.
//!
//! A probe is a handful of facts, and an entry wants one fact out of each of its lists. Facts are
//! numbered, and each entry is filed under its rarest list, so a probe meets only likely entries.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use super::callers::{ANYONE, Callers};
use super::expect::Names;
use super::matrix::{self, ResolvedMatrix};
use super::targets::{Address, EVERYWHERE, NONE};
use super::{Messages, VersionedExpectation};
use crate::input::case::{Exception, Matrix, RequestKeys};
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, Spanned};
use crate::model::{
    AuthorizerReply, Caller, CertState, Headers, Identity, Probe, Protocol, Text, Token, WorkloadId,
};

#[derive(PartialEq, Eq, Hash)]
enum KeyValue {
    FromIdentity(Option<Identity>),
    FromWorkload(WorkloadId),
    To(WorkloadId, Option<u16>),
    Via(WorkloadId, Option<u16>),
    NoVia,
    Direct(bool),
    Protocol(Protocol),
    Method(Text),
    Path(Text),
    Host(Text),
    Headers(Vec<(Text, Text)>),
    Token(Option<Text>),
    Ip(IpAddr),
    Sni(Text),
    CertState(CertState),
    Authorizer(AuthorizerReply),
}

/// Tells a probe's facts about one request key.
type Reader = fn(&Probe, &mut Vec<KeyValue>);

/// In the order of [`wanted`].
const READERS: [Reader; 14] = [
    |probe, facts| {
        facts.push(KeyValue::FromIdentity(probe.from.identity.clone()));
        facts.extend(probe.from.workload.map(KeyValue::FromWorkload));
    },
    |Probe { to, .. }, facts| {
        facts.extend([None, Some(to.port)].map(|port| KeyValue::To(to.workload, port)))
    },
    |probe, facts| match &probe.via {
        Some(via) => {
            facts.extend([None, Some(via.port)].map(|port| KeyValue::Via(via.workload, port)))
        }
        None => facts.push(KeyValue::NoVia),
    },
    |probe, facts| facts.push(KeyValue::Direct(probe.direct)),
    |probe, facts| facts.push(KeyValue::Protocol(probe.protocol)),
    |probe, facts| facts.push(KeyValue::Method(probe.method.clone())),
    |probe, facts| facts.push(KeyValue::Path(probe.path.clone())),
    |probe, facts| facts.push(KeyValue::Host(probe.host.clone())),
    |probe, facts| facts.push(headers(&probe.headers)),
    |probe, facts| {
        facts.push(KeyValue::Token(probe.token.as_ref().map(|token| token.name.clone())))
    },
    |probe, facts| facts.push(KeyValue::Ip(probe.ip)),
    |probe, facts| facts.push(KeyValue::Sni(probe.sni.clone())),
    |probe, facts| facts.push(KeyValue::CertState(probe.cert)),
    |probe, facts| facts.push(KeyValue::Authorizer(probe.authorizer)),
];

/// The order of two names in a map means nothing; that of one name's values does.
fn headers(headers: &Headers) -> KeyValue {
    let mut sorted = headers.to_vec();
    sorted.sort_by(|left, right| left.0.cmp(&right.0));
    KeyValue::Headers(sorted)
}

/// For each request key, the facts that would satisfy an entry. An empty list asks nothing.
fn wanted(
    mesh: &Mesh,
    callers: &Callers,
    tokens: &[Arc<Token>],
    keys: &RequestKeys,
    findings: &mut Messages,
) -> [Vec<KeyValue>; 14] {
    fn each<T: Clone>(values: &[T], fact: fn(T) -> KeyValue) -> Vec<KeyValue> {
        values.iter().cloned().map(fact).collect()
    }
    // A pod without a sidecar has no identity to go by, and so stands for itself alone.
    let from = |name: &Spanned<Text>| {
        Ok(vec![match callers.one(name)? {
            Caller { identity: None, workload: Some(id), .. } => KeyValue::FromWorkload(id),
            caller => KeyValue::FromIdentity(caller.identity),
        }])
    };
    let to = |name: &Spanned<Text>| {
        Address::parse(mesh, name, EVERYWHERE).map(|it| vec![KeyValue::To(it.workload.id, it.port)])
    };
    let via = |name: &Spanned<Text>| match &*name.value {
        NONE => Ok(vec![KeyValue::NoVia]),
        _ => {
            Address::parse(mesh, name, NONE).map(|it| vec![KeyValue::Via(it.workload.id, it.port)])
        }
    };
    let token = |name: &Spanned<Text>| {
        Ok(vec![KeyValue::Token(matrix::token(tokens, name)?.map(|token| token.name.clone()))])
    };
    [
        named(&keys.from, Some(ANYONE), from, findings),
        named(&keys.to, Some(EVERYWHERE), to, findings),
        named(&keys.via, None, via, findings),
        each(&keys.direct, KeyValue::Direct),
        each(&keys.protocol, KeyValue::Protocol),
        each(&keys.method, KeyValue::Method),
        each(&keys.path, KeyValue::Path),
        each(&keys.host, KeyValue::Host),
        keys.headers.iter().map(headers).collect(),
        named(&keys.token, None, token, findings),
        each(&keys.ip, KeyValue::Ip),
        each(&keys.sni, KeyValue::Sni),
        each(&keys.cert, KeyValue::CertState),
        each(&keys.authorizer, KeyValue::Authorizer),
    ]
}

fn named(
    names: &[Spanned<Text>],
    wildcard: Option<&str>,
    resolve: impl Fn(&Spanned<Text>) -> Result<Vec<KeyValue>, Diagnostic>,
    findings: &mut Messages,
) -> Vec<KeyValue> {
    let is_wild = |name: &Spanned<Text>| Some(&*name.value) == wildcard;
    let plain = names.iter().filter(|name| !is_wild(name));
    let facts = plain.filter_map(|name| findings.keep(resolve(name))).flatten().collect();
    if names.iter().any(is_wild) { Vec::new() } else { facts }
}

struct Entry<'a> {
    written: &'a Exception,
    /// Fact numbers, sorted. A probe must have one from each list.
    lists: Vec<Vec<usize>>,
    expect: Arc<VersionedExpectation>,
    has_matched: bool,
}

/// The `expect` and `except` of one matrix.
#[derive(Default)]
pub(super) struct Expectations<'a> {
    base: Option<Arc<VersionedExpectation>>,
    entries: Vec<Entry<'a>>,
    /// Only those of the keys that some entry has.
    readers: Vec<Reader>,
    numbers: HashMap<KeyValue, usize>,
    /// By fact number, the entries to try on a probe that has the fact.
    filed: Vec<Vec<usize>>,
    /// The entries that ask nothing of a request.
    unfiled: Vec<usize>,
    /// One list for all the probes that match the same entries.
    shared: HashMap<Vec<usize>, Arc<[Arc<VersionedExpectation>]>>,
}

impl<'a> Expectations<'a> {
    pub fn resolve(
        names: &Names,
        callers: &Callers,
        grid: &ResolvedMatrix,
        tokens: &[Arc<Token>],
        matrix: &'a Matrix,
        findings: &mut Messages,
    ) -> Self {
        let has_own_filters = grid.hops().any(|hop| hop.filters.is_some());
        let conditional = |expect, envoy: &[_], findings: &mut Messages| {
            let expect = names.resolve(expect, callers, &grid.rows, has_own_filters, findings);
            Arc::new(VersionedExpectation { envoy: envoy.to_vec(), expect })
        };
        let base = matrix.expect.as_ref().map(|expect| conditional(expect, &[], findings));
        let mut this = Self { base, ..Self::default() };

        let mut is_read = [false; READERS.len()];
        for written in &matrix.except {
            let mut lists = Vec::new();
            let wanted = wanted(names.mesh, callers, tokens, &written.keys, findings);
            for (key, facts) in wanted.into_iter().enumerate().filter(|(_, it)| !it.is_empty()) {
                is_read[key] = true;
                let mut list: Vec<_> = facts.into_iter().map(|fact| this.number(fact)).collect();
                list.sort_unstable();
                lists.push(list);
            }
            let expect = conditional(&written.expect, &written.envoy, findings);
            this.entries.push(Entry { written, lists, expect, has_matched: false });
        }
        this.readers = READERS.into_iter().zip(is_read).filter(|it| it.1).map(|it| it.0).collect();
        this.file_entries();
        callers.note_shared_identities(&matrix.except, &grid.rows, findings);
        this
    }

    fn number(&mut self, fact: KeyValue) -> usize {
        let next = self.numbers.len();
        *self.numbers.entry(fact).or_insert(next)
    }

    fn file_entries(&mut self) {
        let mut uses = vec![0_usize; self.numbers.len()];
        for &fact in self.entries.iter().flat_map(|entry| &entry.lists).flatten() {
            uses[fact] += 1;
        }
        self.filed = vec![Vec::new(); uses.len()];
        for (index, entry) in self.entries.iter().enumerate() {
            match entry.lists.iter().min_by_key(|list| list.iter().map(|&fact| uses[fact]).max()) {
                Some(rarest) => rarest.iter().for_each(|&fact| self.filed[fact].push(index)),
                None => self.unfiled.push(index),
            }
        }
    }

    /// The matrix's own expectation, then those of the entries that the probe matches.
    pub fn of(&mut self, probe: &Probe) -> Arc<[Arc<VersionedExpectation>]> {
        let mut facts = Vec::new();
        self.readers.iter().for_each(|read| read(probe, &mut facts));
        let facts: Vec<usize> =
            facts.iter().filter_map(|it| self.numbers.get(it).copied()).collect();

        let satisfies =
            |list: &Vec<usize>| facts.iter().any(|fact| list.binary_search(fact).is_ok());
        let likely = facts.iter().flat_map(|&fact| &self.filed[fact]).chain(&self.unfiled).copied();
        let mut matched: Vec<usize> =
            likely.filter(|&index| self.entries[index].lists.iter().all(satisfies)).collect();
        matched.sort_unstable();
        matched.dedup();

        let list = self.shared.entry(matched).or_insert_with_key(|matched| {
            matched.iter().for_each(|&index| self.entries[index].has_matched = true);
            let excepted = matched.iter().map(|&index| &self.entries[index].expect);
            self.base.iter().chain(excepted).cloned().collect()
        });
        list.clone()
    }

    /// An error for each entry that no probe has matched.
    pub fn unmatched(&self) -> impl Iterator<Item = Diagnostic> {
        self.entries.iter().filter(|entry| !entry.has_matched).map(|entry| {
            let help = if entry.written.keys.headers.is_empty() {
                "`except` picks among the requests of its entry and adds none; list the value there too"
            } else {
                "`except` picks among the requests of its entry, and compares `headers` as a whole map"
            };
            Diagnostic::at(&entry.written.span, "this exception matches no request").help(help)
        })
    }
}
