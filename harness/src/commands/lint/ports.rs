//! Rules that do something else on a port than their authors meant.

use super::finding::{Id, Lead, Severity};
use super::survey::{Chains, Listener, Site, admits, field, lists};
use super::witness::{Aim, Quest};
use crate::input::objects::{Action, Attribute, Clause, Constraint, Rule, named_ports};
use crate::mesh::{Port, Workload};
use crate::predict::is_http_only;

/// Databases and brokers. Such a port is taken to carry no HTTP when nothing declares what it does.
const NEVER_HTTP: [u16; 8] = [1433, 1521, 3306, 5432, 5672, 6379, 11211, 27017];

pub(super) fn check<'s>(site: Site<'s>, leads: &mut Vec<Lead<'s>>) {
    leads.extend(site.http_field().and_then(|http| match site.policy.action {
        Action::Deny | Action::Custom => deny_cuts_tcp(site),
        Action::Allow => allow_drops_tcp(site, http),
        Action::Audit => None,
    }));
    for constraint in site.rule.constraints().filter(|it| it.attribute == Attribute::Port) {
        service_ports(site, constraint, leads);
    }
}

fn carries_tcp(listener: &Listener) -> bool {
    listener.chains == Chains::Tcp
        || listener.chains == Chains::Sniffed && NEVER_HTTP.contains(&listener.port.target)
}

fn first_http<'c>(constraints: impl IntoIterator<Item = &'c Constraint>) -> Option<&'c Constraint> {
    constraints.into_iter().find(|it| is_http_only(&it.attribute))
}

/// The field whose loss widens the rule on a TCP chain, given which ports are in question.
fn lost_field(rule: &Rule, open: impl Fn(&[Constraint]) -> bool) -> Option<&Constraint> {
    let operations = || rule.to.iter().map(|it| &it.constraints[..]).filter(|it| open(it));
    if !open(&rule.when) || (!rule.to.is_empty() && operations().next().is_none()) {
        return None;
    }
    // An entry with no HTTP field takes in the whole port on purpose.
    fn lost_in<'r>(mut entries: impl Iterator<Item = &'r [Constraint]>) -> Option<&'r Constraint> {
        let first = first_http(entries.next()?)?;
        entries.all(|it| first_http(it).is_some()).then_some(first)
    }
    let sources = rule.from.iter().flat_map(|it: &Clause| &it.constraints);
    lost_in(operations()).or_else(|| first_http(sources.chain(&rule.when)))
}

fn deny_cuts_tcp(site: Site<'_>) -> Option<Lead<'_>> {
    let (rule, policy) = (site.rule, site.policy);
    let provider = policy.provider.as_ref().and_then(|name| site.survey.mesh.provider(name));
    // Istio puts no filter for an HTTP provider on a TCP chain.
    if policy.action == Action::Custom && provider.is_some_and(|it| it.http.is_some()) {
        return None;
    }
    let effect = match policy.action {
        Action::Custom => "takes in",
        _ if policy.dry_run => "would deny",
        _ => "denies",
    };
    let lead = |lost: &Constraint, place: &str| {
        let message = format!(
            "this {} rule loses {} on TCP, and so {effect} connections to {place}",
            policy.action,
            field(lost)
        );
        let fix = "limit each `operation` of the rule to the HTTP `ports` that it is meant for";
        site.lead(Id::DenyCutsTcp, &lost.span, message, fix)
    };

    let unlimited = lost_field(rule, |it| named_ports(it).next().is_none());
    let lost_on = |port| lost_field(rule, |it| admits(it, port));
    // An author who names a sniffed port beside an HTTP field knows that it carries HTTP.
    let sniffed = site.listeners().filter(|it| it.chains == Chains::Sniffed && unlimited.is_some());
    let mut cut = (site.listeners().filter(|it| carries_tcp(it)).chain(sniffed))
        .filter_map(|listener| Some((listener, lost_on(listener.port.target)?)))
        .peekable();
    if let Some(&(listener, lost)) = cut.peek() {
        let place = match listener.chains {
            Chains::Sniffed => format!("{listener} that are not HTTP (it declares no protocol)"),
            _ => listener.to_string(),
        };
        let quest = Quest::new(site, Aim::Caught).on(cut.map(|it| it.0)).over_tcp();
        return Some(lead(lost, &place).shown_by(quest));
    }
    let selects_nothing = site.survey.has_workloads && site.workloads.is_empty();
    if selects_nothing || site.listeners().next().is_some() {
        let place = "any TCP port that is added later; the input has none that it cuts";
        return Some(lead(unlimited?, place).graded(Severity::Note));
    }
    let named = rule.ports();
    (named.filter(|port| NEVER_HTTP.contains(port)))
        .find_map(|port| Some(lead(lost_on(port)?, &format!("port {port}"))))
        .or_else(|| Some(lead(unlimited?, "any TCP port")))
}

fn allow_drops_tcp<'s>(site: Site<'s>, http: &'s Constraint) -> Option<Lead<'s>> {
    let knows_ports = site.listeners().next().is_some();
    named_ports(site.rule.constraints()).find_map(|(port, value)| {
        let on_port = || site.reached().filter(move |it| it.port.target == port);
        // Where another selected workload or server reads the port as HTTP, the rule is for that.
        let place = match on_port().next() {
            Some(first) if on_port().all(carries_tcp) => first.to_string(),
            None if !knows_ports && NEVER_HTTP.contains(&port) => format!("port {port}"),
            _ => return None,
        };
        let message = format!(
            "{place} is TCP, where Istio drops this whole ALLOW rule because of {}",
            field(http)
        );
        let fix = format!(
            "give port {port} a rule of its own with no HTTP field, or declare it as HTTP if it is"
        );
        let quest = Quest::new(site, Aim::Missed).on(on_port()).over_tcp();
        Some(site.lead(Id::AllowDropsTcp, &value.span, message, fix).shown_by(quest))
    })
}

fn service_ports<'s>(site: Site<'s>, constraint: &'s Constraint, leads: &mut Vec<Lead<'s>>) {
    let ports = || {
        let of = |workload: &&'s Workload| workload.ports.iter().zip(std::iter::repeat(*workload));
        site.workloads.iter().flat_map(of)
    };
    for (values, aim) in [(&constraint.values, Aim::Missed), (&constraint.not_values, Aim::Caught)]
    {
        for value in values {
            let Ok(number) = value.parse::<u16>() else { continue };
            let is_target = |workload: &&Workload| {
                workload.inbound.contains_key(&number)
                    || workload.ports.iter().any(|port| port.target == number)
            };
            if site.workloads.iter().any(is_target) {
                continue;
            }
            // With its target port in the same list, a Service port does no harm.
            let is_missed = |port: &Port| port.declared == number && !lists(values, port.target);
            let Some((port, workload)) = ports().find(|(port, _)| is_missed(port)) else {
                continue;
            };
            let message = format!(
                "{number} is a Service port of {}, and a policy sees its target port, {}",
                workload.label, port.target
            );
            let fix = format!("write \"{}\"", port.target);
            let quest = Quest::new(site, aim).about(constraint);
            let quest = quest.on(site.listeners().filter(|it| is_missed(it.port)));
            leads.push(site.lead(Id::ServicePort, &value.span, message, fix).shown_by(quest));
        }
    }
}
