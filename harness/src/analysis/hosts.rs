//! The classes of the names that a caller asks for: the Host, and the server name of its TLS.
//!
//! A caller's sidecar routes an HTTP port by Host. It uses mTLS for a name of the Service, and
//! passes any other on in plaintext. So the Host is part of the connection, and its classes are cut
//! by the Service's names as well as by the rules.

use std::collections::{BTreeSet, HashSet};

use super::axes::questions;
use super::gaps::Patterns;
use super::glob::{Chars, Glob};
use super::rule_table::RuleTable;
use super::strings::Strings;
use super::{Gap, MeshVersion, Query};
use crate::input::objects::{Attribute, ClientTls, ClientTlsMode};
use crate::mesh::{Port, Workload};
use crate::model::Text;
use crate::plan::defaults;
use crate::predict::StringMatch;

const UNNAMED_HOST: &str = "other.example";

pub(super) fn is_host(attribute: &Attribute) -> bool {
    let is_authority = |name: &str| name.eq_ignore_ascii_case("host") || name == ":authority";
    *attribute == Attribute::Host
        || matches!(attribute, Attribute::Header(name) if is_authority(name))
}

/// `None` stands for the default Host of the port.
#[derive(Default)]
pub(super) struct Hosts {
    /// One of each class, the default first.
    pub classes: Vec<Option<Text>>,
    /// Those, and the others that rules spell out. Empty when no rule reads the Host.
    pub examples: Vec<Option<Text>>,
    /// The classes that the rules tell apart from every name of the workload's Services.
    pub foreign: Vec<String>,
}

impl Hosts {
    pub fn new(
        versions: &[MeshVersion],
        table: &RuleTable,
        query: &Query,
        gaps: &mut BTreeSet<Gap>,
    ) -> Self {
        let on_host = table.constraints().filter(|matcher| is_host(&matcher.constraint.attribute));
        let by_rules = questions(&on_host.collect::<Vec<_>>());
        let by_route_rules = table.routes.host_questions(gaps);
        let is_unread = by_rules.is_empty() && by_route_rules.is_empty();
        // Without a rule, another Host matters only if it is routed differently after a change.
        if query.fixed.host.is_some() || is_unread && versions.len() == 1 {
            return Self { classes: vec![query.fixed.host.clone()], ..Self::default() };
        }
        let services: Vec<_> = targets(versions, query).flat_map(Workload::service_ports).collect();
        let by_routes: Vec<_> = services.iter().flat_map(|service| domains(service)).collect();
        let shape = [Glob::default().some(Chars::Host)];
        let strings = Strings::new(&shape, &[&by_routes[..], &by_rules, &by_route_rules].concat());
        let spelt_out = services.iter().flat_map(|service| {
            let with_port =
                |name: &str| [name.to_owned(), format!("{name}:{}", service.service_port)];
            names(service).into_iter().flat_map(with_port)
        });
        let own = services.iter().map(|service| service.host.to_string());
        let routed = table.routes.hosts.iter().map(|host| host.replace('*', "x"));
        let samples =
            strings.samples(own.chain(routed).chain([UNNAMED_HOST.into()]).chain(spelt_out));
        if !samples.complete {
            gaps.insert(Gap::TooManyPatterns(Patterns::Hosts));
        }

        // Whether a Service goes by the host, and which lists of the rules have it.
        let class_of = |host: &str| {
            let mut passed = strings.signature(host).unwrap_or_default().to_vec();
            passed.retain(|at| *at < by_routes.len() + by_rules.len());
            let lists = passed.split_off(passed.partition_point(|at| *at < by_routes.len()));
            (!passed.is_empty(), lists)
        };
        let classes: HashSet<_> = samples.distinct.iter().map(|host| class_of(host)).collect();
        let is_foreign = |host: &&String| !classes.contains(&(true, class_of(host).1));
        let with_default = |hosts: Vec<&String>| -> Vec<_> {
            [None]
                .into_iter()
                .chain(hosts.into_iter().map(|host| Some(host.as_str().into())))
                .collect()
        };
        let listed = samples.distinct.iter().chain(&samples.others);
        let examples = listed.filter(|host| class_of(host) != (true, Vec::new())).collect();
        Self {
            classes: with_default(samples.distinct.iter().collect()),
            examples: if by_rules.is_empty() { Vec::new() } else { with_default(examples) },
            foreign: samples.distinct.iter().filter(is_foreign).cloned().collect(),
        }
    }
}

fn targets<'m>(versions: &[MeshVersion<'m>], query: &Query) -> impl Iterator<Item = &'m Workload> {
    versions.iter().rev().filter_map(|version| version.workload(query.to))
}

/// The DNS names of a Service, the shortest first. An external host has only one.
fn names(service: &Port) -> Vec<&str> {
    let host = &*service.host;
    let Some(in_namespace) = host.strip_suffix(".svc.cluster.local") else { return vec![host] };
    let bare = in_namespace.split_once('.').map_or(in_namespace, |(name, _)| name);
    vec![bare, in_namespace, &host[..in_namespace.len() + ".svc".len()], host]
}

/// The Hosts that lead to a Service from its own namespace alone, and those that do from any.
fn domains(service: &Port) -> [Vec<Glob>; 2] {
    let spellings = |name: &str| {
        let below = Glob::default().some(Chars::Dns).text(".").text(name);
        let hosts = [Glob::exact(name)].into_iter().chain(service.headless.then_some(below));
        hosts.flat_map(|host| [host.clone(), host.text(":").some(Chars::Dns)])
    };
    let (names, absolute) = (names(service), format!("{}.", service.host));
    let qualified = names[1..].iter().copied().chain([absolute.as_str()]);
    [spellings(names[0]).collect(), qualified.flat_map(spellings).collect()]
}

/// The server names worth sending. With none, the name simply follows the Host.
pub(super) fn server_names(
    versions: &[MeshVersion],
    table: &RuleTable,
    query: &Query,
    gaps: &mut BTreeSet<Gap>,
) -> Vec<Text> {
    let on_sni =
        table.constraints().filter(|matcher| matcher.constraint.attribute == Attribute::Sni);
    let on_sni: Vec<_> = on_sni.collect();
    let ports = || table.proxies.iter().flat_map(|proxy| &proxy.workload.ports);
    let servers = || ports().flat_map(|port| &port.servers).filter(|server| server.tls.is_some());
    let routed = &table.routes.server_names;
    if on_sni.is_empty() && servers().next().is_none() && routed.is_empty() {
        return Vec::new();
    }
    if !on_sni.is_empty() && versions.iter().any(takes_sni_from_host) {
        gaps.insert(Gap::ServerNameFromHost);
    }
    let service_name =
        || targets(versions, query).flat_map(Workload::service_ports).next().map(|port| &port.host);
    let host = query.fixed.host.as_ref().or_else(service_name);
    let usual = host.map_or(UNNAMED_HOST, |host| defaults::sni(host));

    let served = servers()
        .flat_map(|server| &server.hosts)
        .map(String::as_str)
        .chain(routed.iter().copied())
        .filter(|host| *host != "*");
    let mut asked: Vec<_> = served.map(|host| vec![Glob::of(&StringMatch::new(host))]).collect();
    // A gateway is called by a name that it serves.
    let wanted = (asked.is_empty() || query.fixed.host.is_some()).then(|| usual.to_owned());
    asked.extend(questions(&on_sni));
    let samples = Strings::new(&[Glob::default().many(Chars::Dns)], &asked).samples(wanted);
    let valid = samples.distinct.iter().filter(|name| is_server_name(name));
    let names: Vec<Text> = valid.map(|name| name.as_str().into()).collect();
    if !samples.complete || names.len() < samples.distinct.len() {
        gaps.insert(Gap::UnsendableServerName);
    }
    // No name at all is the least likely of the names that nothing mentions.
    let (empty, named): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| name.is_empty());
    let unmentioned = (!empty.is_empty()).then(|| usual.into());
    named.into_iter().chain(unmentioned).chain(empty).collect()
}

/// Whether a TLS client can send it. The empty name stands for none.
fn is_server_name(name: &str) -> bool {
    let is_label = |label: &str| (1..64).contains(&label.len()) && label.trim_matches('-') == label;
    let is_number = |label: &str| label.bytes().all(|byte| byte.is_ascii_digit());
    let is_address = name.rsplit('.').next().is_some_and(is_number);
    name.is_empty() || name.split('.').all(is_label) && !is_address
}

/// Whether some DestinationRule starts ordinary TLS and states no `sni`.
fn takes_sni_from_host(version: &MeshVersion) -> bool {
    let rules = version.mesh.destination_rules.iter();
    let mut settings = rules.flat_map(|rule| rule.ports.values().chain([&rule.tls])).flatten();
    settings.any(|ClientTls { sni, mode, .. }| {
        sni.is_none() && matches!(mode, ClientTlsMode::Simple | ClientTlsMode::Mutual)
    })
}
