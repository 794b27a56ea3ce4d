//! Which entries of `except` a probe matches.
//!
//! An entry matches when the probe has one of the listed values for each of the entry's keys. The
//! values are numbered, and each entry is indexed by its rarest list, so that a probe is compared
//! only with the entries that are likely to match.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use super::callers::{ANYONE, CallerName, Callers};
use super::expect::Names;
use super::matrix::{self, ResolvedMatrix};
use super::targets::{Address, EVERYWHERE, NONE, service_ports};
use super::{Messages, VersionedExpectation};
use crate::input::case::{Exception, Matrix, RequestKeys};
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, Spanned};
use crate::model::{
    AuthorizerReply, CertState, Headers, Identity, Probe, Protocol, TargetKind, Text, Token,
    WorkloadId,
};

#[derive(PartialEq, Eq, Hash)]
enum KeyValue {
    FromIdentity(Option<Identity>),
    FromWorkload(WorkloadId),
    To(WorkloadId, Option<u16>),
    ToService(Text, u16),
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

/// Adds the values that a probe has for one request key.
type KeyReader = fn(&Probe, &mut Vec<KeyValue>);

/// In the order of [`wanted`].
const READERS: [KeyReader; 14] = [
    |probe, values| {
        values.push(KeyValue::FromIdentity(probe.from.identity.clone()));
        values.extend(probe.from.workload.map(KeyValue::FromWorkload));
    },
    |Probe { to, .. }, values| match &to.kind {
        TargetKind::Workload => {
            values.extend([None, Some(to.port)].map(|port| KeyValue::To(to.workload, port)))
        }
        TargetKind::Service { host, port, .. } => {
            values.push(KeyValue::ToService(host.clone(), *port))
        }
        TargetKind::Anywhere => {}
    },
    |probe, values| match &probe.via {
        Some(via) => {
            values.extend([None, Some(via.port)].map(|port| KeyValue::Via(via.workload, port)))
        }
        None => values.push(KeyValue::NoVia),
    },
    |probe, values| values.push(KeyValue::Direct(probe.direct)),
    |probe, values| values.push(KeyValue::Protocol(probe.protocol)),
    |probe, values| values.push(KeyValue::Method(probe.method.clone())),
    |probe, values| values.push(KeyValue::Path(probe.path.clone())),
    |probe, values| values.push(KeyValue::Host(probe.host.clone())),
    |probe, values| values.push(headers(&probe.headers)),
    |probe, values| {
        values.push(KeyValue::Token(probe.token.as_ref().map(|token| token.name.clone())))
    },
    |probe, values| values.push(KeyValue::Ip(probe.ip)),
    |probe, values| values.push(KeyValue::Sni(probe.sni.clone())),
    |probe, values| values.push(KeyValue::CertState(probe.cert)),
    |probe, values| values.push(KeyValue::Authorizer(probe.authorizer.clone())),
];

/// Sorted by name, because the order of a map's names does not matter. That of one name's values does.
fn headers(headers: &Headers) -> KeyValue {
    let mut sorted = headers.to_vec();
    sorted.sort_by(|left, right| left.0.cmp(&right.0));
    KeyValue::Headers(sorted)
}

/// For each request key, the values that would satisfy an entry. An empty list matches any probe.
fn wanted(
    mesh: &Mesh,
    callers: &Callers,
    tokens: &[Arc<Token>],
    keys: &RequestKeys,
    messages: &mut Messages,
) -> [Vec<KeyValue>; 14] {
    fn each<T: Clone>(values: &[T], wrap: fn(T) -> KeyValue) -> Vec<KeyValue> {
        values.iter().cloned().map(wrap).collect()
    }
    // A workload stands for itself alone, and an account for all of its pods.
    let from = |name: &Spanned<Text>| {
        Ok(match callers.parse(name)? {
            CallerName::Unmeshed => vec![KeyValue::FromIdentity(None)],
            CallerName::Workload(workload) => vec![KeyValue::FromWorkload(workload.id)],
            CallerName::Account(identity) => {
                let pods = callers.pods_of(&identity).iter();
                let pods = pods.map(|pod| KeyValue::FromWorkload(pod.id));
                pods.chain([KeyValue::FromIdentity(Some(identity.clone()))]).collect()
            }
        })
    };
    let to = |name: &Spanned<Text>| {
        if let Some(ports) = service_ports(mesh, name)? {
            return Ok(ports
                .iter()
                .map(|service| KeyValue::ToService(service.host.clone(), service.port))
                .collect());
        }
        Address::parse(mesh, name, EVERYWHERE).map(|to| vec![KeyValue::To(to.workload.id, to.port)])
    };
    let via = |name: &Spanned<Text>| match &*name.value {
        NONE => Ok(vec![KeyValue::NoVia]),
        _ => Address::parse(mesh, name, NONE)
            .map(|via| vec![KeyValue::Via(via.workload.id, via.port)]),
    };
    let token = |name: &Spanned<Text>| {
        Ok(vec![KeyValue::Token(matrix::token(tokens, name)?.map(|token| token.name.clone()))])
    };
    [
        named(&keys.from, Some(ANYONE), from, messages),
        named(&keys.to, Some(EVERYWHERE), to, messages),
        named(&keys.via, None, via, messages),
        each(&keys.direct, KeyValue::Direct),
        each(&keys.protocol, KeyValue::Protocol),
        each(&keys.method, KeyValue::Method),
        each(&keys.path, KeyValue::Path),
        each(&keys.host, KeyValue::Host),
        keys.headers.iter().map(headers).collect(),
        named(&keys.token, None, token, messages),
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
    messages: &mut Messages,
) -> Vec<KeyValue> {
    let is_wild = |name: &Spanned<Text>| Some(&*name.value) == wildcard;
    let plain = names.iter().filter(|name| !is_wild(name));
    let values = plain.filter_map(|name| messages.keep(resolve(name))).flatten().collect();
    if names.iter().any(is_wild) { Vec::new() } else { values }
}

struct ExceptEntry<'a> {
    written: &'a Exception,
    /// Numbers of values, sorted. A probe must have one from each list.
    lists: Vec<Vec<usize>>,
    expect: Arc<VersionedExpectation>,
    has_matched: bool,
}

/// The `expect` and `except` of one matrix.
#[derive(Default)]
pub(super) struct Expectations<'a> {
    base: Option<Arc<VersionedExpectation>>,
    entries: Vec<ExceptEntry<'a>>,
    /// Only for the keys that some entry has.
    readers: Vec<KeyReader>,
    numbers: HashMap<KeyValue, usize>,
    /// By the number of a value, the entries to try on a probe that has that value.
    by_value: Vec<Vec<usize>>,
    /// The entries with no request key, which match every probe.
    for_all: Vec<usize>,
    /// One list for all the probes that match the same entries.
    shared: HashMap<Vec<usize>, Arc<[Arc<VersionedExpectation>]>>,
}

impl<'a> Expectations<'a> {
    pub fn resolve(
        names: &Names,
        callers: &Callers,
        resolved: &ResolvedMatrix,
        tokens: &[Arc<Token>],
        matrix: &'a Matrix,
        messages: &mut Messages,
    ) -> Self {
        let has_own_filters = resolved.hops().any(|hop| hop.filters.is_some());
        let versioned = |expect, [envoy, istio]: [&[_]; 2], messages: &mut Messages| {
            let expect = names.resolve(expect, callers, &resolved.rows, has_own_filters, messages);
            Arc::new(VersionedExpectation { envoy: envoy.to_vec(), istio: istio.to_vec(), expect })
        };
        let base = matrix.expect.as_ref().map(|expect| versioned(expect, [&[], &[]], messages));
        let mut this = Self { base, ..Self::default() };

        let mut is_read = [false; READERS.len()];
        for written in &matrix.except {
            let mut lists = Vec::new();
            let wanted = wanted(names.mesh, callers, tokens, &written.keys, messages);
            for (key, values) in
                wanted.into_iter().enumerate().filter(|(_, values)| !values.is_empty())
            {
                is_read[key] = true;
                let mut list: Vec<_> = values.into_iter().map(|value| this.number(value)).collect();
                list.sort_unstable();
                lists.push(list);
            }
            let expect = versioned(&written.expect, [&written.envoy, &written.istio], messages);
            this.entries.push(ExceptEntry { written, lists, expect, has_matched: false });
        }
        this.readers = READERS
            .into_iter()
            .zip(is_read)
            .filter_map(|(reader, is_read)| is_read.then_some(reader))
            .collect();
        this.index_entries();
        this
    }

    fn number(&mut self, value: KeyValue) -> usize {
        let next = self.numbers.len();
        *self.numbers.entry(value).or_insert(next)
    }

    fn index_entries(&mut self) {
        let mut uses = vec![0_usize; self.numbers.len()];
        for &value in self.entries.iter().flat_map(|entry| &entry.lists).flatten() {
            uses[value] += 1;
        }
        self.by_value = vec![Vec::new(); uses.len()];
        for (index, entry) in self.entries.iter().enumerate() {
            match entry.lists.iter().min_by_key(|list| list.iter().map(|&value| uses[value]).max())
            {
                Some(rarest) => rarest.iter().for_each(|&value| self.by_value[value].push(index)),
                None => self.for_all.push(index),
            }
        }
    }

    /// The matrix's own expectation, then those of the entries that the probe matches.
    pub fn of(&mut self, probe: &Probe) -> Arc<[Arc<VersionedExpectation>]> {
        let mut values = Vec::new();
        self.readers.iter().for_each(|read| read(probe, &mut values));
        let values: Vec<usize> =
            values.iter().filter_map(|value| self.numbers.get(value).copied()).collect();

        let satisfies =
            |list: &Vec<usize>| values.iter().any(|value| list.binary_search(value).is_ok());
        let likely =
            values.iter().flat_map(|&value| &self.by_value[value]).chain(&self.for_all).copied();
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
