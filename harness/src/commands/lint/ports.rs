//! Rules that do something else on a port than their authors meant.

use super::context::{Chains, InboundPort, RuleContext, admits, field, lists};
use super::finding::{Candidate, Id, Severity};
use super::witness::{Aim, Quest};
use crate::input::objects::{Action, Attribute, Clause, Constraint, Rule, named_ports};
use crate::mesh::{Port, Workload};
use crate::predict::is_http_only;

/// Databases and brokers. Such a port is taken to carry no HTTP when nothing declares what it does.
const NEVER_HTTP: [u16; 8] = [1433, 1521, 3306, 5432, 5672, 6379, 11211, 27017];

pub(super) fn check<'s>(rule_context: RuleContext<'s>, candidates: &mut Vec<Candidate<'s>>) {
    candidates.extend(rule_context.http_field().and_then(
        |http| match rule_context.policy.action {
            Action::Deny | Action::Custom => deny_cuts_tcp(rule_context),
            Action::Allow => allow_drops_tcp(rule_context, http),
            Action::Audit => None,
        },
    ));
    for constraint in rule_context.rule.constraints().filter(|it| it.attribute == Attribute::Port) {
        service_ports(rule_context, constraint, candidates);
    }
}

fn carries_tcp(listener: &InboundPort) -> bool {
    listener.chains == Chains::Tcp
        || listener.chains == Chains::Sniffed && NEVER_HTTP.contains(&listener.port.target_port)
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

fn deny_cuts_tcp(rule_context: RuleContext<'_>) -> Option<Candidate<'_>> {
    let (rule, policy) = (rule_context.rule, rule_context.policy);
    let provider =
        policy.provider.as_ref().and_then(|name| rule_context.context.mesh.provider(name));
    // Istio puts no filter for an HTTP provider on a TCP chain.
    if policy.action == Action::Custom && provider.is_some_and(|it| it.http.is_some()) {
        return None;
    }
    let effect = match policy.action {
        Action::Custom => "takes in",
        _ if policy.dry_run => "would deny",
        _ => "denies",
    };
    let candidate = |lost: &Constraint, place: &str| {
        let message = format!(
            "this {} rule loses {} on TCP, and so {effect} connections to {place}",
            policy.action,
            field(lost)
        );
        let fix = "limit each `operation` of the rule to the HTTP `ports` that it is meant for";
        rule_context.candidate(Id::DenyCutsTcp, &lost.span, message, fix)
    };

    let unlimited = lost_field(rule, |it| named_ports(it).next().is_none());
    let lost_on = |port| lost_field(rule, |it| admits(it, port));
    // An author who names a sniffed port beside an HTTP field knows that it carries HTTP.
    let sniffed =
        rule_context.listeners().filter(|it| it.chains == Chains::Sniffed && unlimited.is_some());
    let mut cut = (rule_context.listeners().filter(|it| carries_tcp(it)).chain(sniffed))
        .filter_map(|listener| Some((listener, lost_on(listener.port.target_port)?)))
        .peekable();
    if let Some(&(listener, lost)) = cut.peek() {
        let place = match listener.chains {
            Chains::Sniffed => format!("{listener} that are not HTTP (it declares no protocol)"),
            _ => listener.to_string(),
        };
        let quest = Quest::new(rule_context, Aim::Caught).on(cut.map(|it| it.0)).over_tcp();
        return Some(candidate(lost, &place).shown_by(quest));
    }
    let selects_nothing = rule_context.context.has_workloads && rule_context.workloads.is_empty();
    if selects_nothing || rule_context.listeners().next().is_some() {
        let place = "any TCP port that is added later; the input has none that it cuts";
        return Some(candidate(unlimited?, place).graded(Severity::Note));
    }
    let named = rule.ports();
    (named.filter(|port| NEVER_HTTP.contains(port)))
        .find_map(|port| Some(candidate(lost_on(port)?, &format!("port {port}"))))
        .or_else(|| Some(candidate(unlimited?, "any TCP port")))
}

fn allow_drops_tcp<'s>(
    rule_context: RuleContext<'s>,
    http: &'s Constraint,
) -> Option<Candidate<'s>> {
    let knows_ports = rule_context.listeners().next().is_some();
    named_ports(rule_context.rule.constraints()).find_map(|(port, value)| {
        let on_port = || rule_context.reached().filter(move |it| it.port.target_port == port);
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
        let quest = Quest::new(rule_context, Aim::Missed).on(on_port()).over_tcp();
        Some(rule_context.candidate(Id::AllowDropsTcp, &value.span, message, fix).shown_by(quest))
    })
}

fn service_ports<'s>(
    rule_context: RuleContext<'s>,
    constraint: &'s Constraint,
    candidates: &mut Vec<Candidate<'s>>,
) {
    let ports = || {
        let of = |workload: &&'s Workload| workload.ports.iter().zip(std::iter::repeat(*workload));
        rule_context.workloads.iter().flat_map(of)
    };
    for (values, aim) in [(&constraint.values, Aim::Missed), (&constraint.not_values, Aim::Caught)]
    {
        for value in values {
            let Ok(number) = value.parse::<u16>() else { continue };
            let is_target = |workload: &&Workload| {
                workload.inbound.contains_key(&number)
                    || workload.ports.iter().any(|port| port.target_port == number)
            };
            if rule_context.workloads.iter().any(is_target) {
                continue;
            }
            // With its target port in the same list, a Service port does no harm.
            let is_missed =
                |port: &Port| port.service_port == number && !lists(values, port.target_port);
            let Some((port, workload)) = ports().find(|(port, _)| is_missed(port)) else {
                continue;
            };
            let message = format!(
                "{number} is a Service port of {}, and a policy sees its target port, {}",
                workload.short_name, port.target_port
            );
            let fix = format!("write \"{}\"", port.target_port);
            let quest = Quest::new(rule_context, aim).about(constraint);
            let quest = quest.on(rule_context.listeners().filter(|it| is_missed(it.port)));
            candidates.push(
                rule_context.candidate(Id::ServicePort, &value.span, message, fix).shown_by(quest),
            );
        }
    }
}
