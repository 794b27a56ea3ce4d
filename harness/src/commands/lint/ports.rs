//! Rules that do something else on a port than their authors meant.

use std::collections::{BTreeMap, BTreeSet};

use super::ambient;
use super::context::{Chains, InboundPort, LintContext, PEER_AUTHENTICATION, RuleContext, field};
use super::evidence::{Effect, Evidence};
use super::finding::{Candidate, Id, Severity};
use crate::input::objects::{
    Action, Attribute, Constraint, PeerAuthentication, PortProtocol, named_ports,
};
use crate::mesh::{Port, Workload};
use crate::model::some_of;
use crate::predict::is_http_only;
use crate::predict::rbac::{Clause, ConstraintMatcher, Rule, admits_port};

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
    for matcher in rule_context.matcher.constraints() {
        if matcher.constraint.attribute == Attribute::Port {
            service_ports(rule_context, matcher, candidates);
        }
    }
}

fn carries_tcp(inbound: &InboundPort) -> bool {
    inbound.chains == Chains::Tcp
        || inbound.chains == Chains::Sniffed && NEVER_HTTP.contains(&inbound.port.target_port)
}

fn first_http<'r>(clause: &Clause<'r>) -> Option<&'r Constraint> {
    written(clause).find(|constraint| is_http_only(&constraint.attribute))
}

fn written<'r>(clause: &Clause<'r>) -> impl Iterator<Item = &'r Constraint> {
    clause.iter().map(|matcher| matcher.constraint)
}

/// The field whose loss widens the rule on a TCP chain. `is_open` says whether a clause leaves in
/// the ports that are in question.
fn lost_field<'r>(rule: &Rule<'r>, is_open: impl Fn(&Clause) -> bool) -> Option<&'r Constraint> {
    let operations = || rule.to.iter().filter(|operation| is_open(operation));
    if !is_open(&rule.when) || (!rule.to.is_empty() && operations().next().is_none()) {
        return None;
    }
    // An entry with no HTTP field takes in the whole port on purpose.
    let all_lose = operations().all(|operation| first_http(operation).is_some());
    let in_operation = operations().find_map(first_http).filter(|_| all_lose);
    in_operation.or_else(|| rule.from.iter().chain([&rule.when]).find_map(first_http))
}

fn deny_cuts_tcp(rule_context: RuleContext<'_>) -> Option<Candidate<'_>> {
    let (rule, policy) = (rule_context.matcher, rule_context.policy);
    let provider =
        policy.provider.as_ref().and_then(|name| rule_context.context.mesh.provider(name));
    // Istio puts no filter for an HTTP provider on a TCP chain, and an unknown one may be that.
    if policy.action == Action::Custom && provider.is_none_or(|provider| provider.http.is_some()) {
        return None;
    }
    if ambient::is_only_at_ztunnel(rule_context) {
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
        rule_context.candidate(Id::DenyCutsTcp, &lost.span, message, http_ports_only(rule_context))
    };

    let unlimited = lost_field(rule, |clause| named_ports(written(clause)).next().is_none());
    let lost_on = |port| lost_field(rule, |clause| admits_port(clause, port));
    // An author who names a sniffed port beside an HTTP field knows that it carries HTTP.
    let sniffed = rule_context
        .inbound_ports()
        .filter(|inbound| inbound.chains == Chains::Sniffed && unlimited.is_some());
    let mut cut =
        (rule_context.inbound_ports().filter(|inbound| carries_tcp(inbound)).chain(sniffed))
            .filter_map(|inbound| Some((inbound, lost_on(inbound.port.target_port)?)))
            .peekable();
    if let Some(&(inbound, lost)) = cut.peek() {
        let place = match inbound.chains {
            Chains::Sniffed => format!("{inbound} that are not HTTP (it declares no protocol)"),
            _ => inbound.to_string(),
        };
        let evidence =
            Evidence::new(rule_context, Effect::Decides).on(cut.map(|found| found.0)).over_tcp();
        return Some(candidate(lost, &place).shown_by(evidence));
    }
    let served = ambient::guarded_services(rule_context);
    let mut served_as_tcp = served.iter().filter(|service| match service.protocol {
        PortProtocol::Auto => unlimited.is_some() || NEVER_HTTP.contains(&service.port),
        declared => !declared.is_http(),
    });
    if let Some((service, lost)) =
        served_as_tcp.find_map(|service| Some((service, lost_on(service.port)?)))
    {
        return Some(candidate(
            lost,
            &format!("{}:{} that are not HTTP", service.host, service.port),
        ));
    }
    let selects_nothing = rule_context.context.has_workloads && rule_context.workloads.is_empty();
    if selects_nothing || !served.is_empty() || rule_context.inbound_ports().next().is_some() {
        let place = "any TCP port that is added later; the input has none that it cuts";
        return Some(
            candidate(unlimited?, place).graded(Severity::Note).because_of(&policy.meta.id),
        );
    }
    let named = rule.written.ports();
    (named.filter(|port| NEVER_HTTP.contains(port)))
        .find_map(|port| Some(candidate(lost_on(port)?, &format!("port {port}"))))
        .or_else(|| Some(candidate(unlimited?, "any TCP port")))
}

/// The fix names every port that may carry HTTP, so that the rule goes on guarding them all.
fn http_ports_only(rule_context: RuleContext) -> String {
    let listed = rule_context
        .reached()
        .filter(|inbound| !carries_tcp(inbound))
        .map(|inbound| inbound.port.target_port);
    let unlisted = rule_context.workloads.iter().flat_map(|workload| workload.unlisted_ports());
    let ports: BTreeSet<_> =
        listed.chain(unlisted.filter(|port| rule_context.matcher.admits_port(*port))).collect();
    let how = match rule_context.rule.to[..] {
        [] => "give the rule an `operation` with all",
        _ => "limit each `operation` of the rule to all",
    };
    let ports = some_of(ports.iter().map(|port| format!("\"{port}\"")));
    format!("{how} the `ports` that carry HTTP{}{ports}", if ports.is_empty() { "" } else { ": " })
}

/// The keys of `portLevelMtls` are target ports too.
pub(super) fn peer_service_ports(context: &LintContext, candidates: &mut Vec<Candidate>) {
    let mut selected = BTreeMap::<_, (&PeerAuthentication, Vec<&Workload>)>::new();
    for workload in context.mesh.workloads.iter().filter(|workload| !workload.mtls.ports.is_empty())
    {
        for peer in context.mesh.peer_authentications_of(workload).take(1) {
            selected.entry(&peer.meta.id).or_insert((peer, Vec::new())).1.push(workload);
        }
    }
    for (peer, workloads) in selected.values() {
        for (number, span) in &peer.port_spans {
            let Some((port, workload)) =
                mistaken_port(workloads, *number, |target| peer.ports.contains_key(&target))
            else {
                continue;
            };
            let message = format!(
                "{number} is a Service port of {}, and `portLevelMtls` takes its target port, {}",
                workload.short_name, port.target_port
            );
            let fix = format!("write {}", port.target_port);
            candidates.push(Candidate::new(
                Id::ServicePort,
                (PEER_AUTHENTICATION, &peer.meta.id),
                span,
                message,
                fix,
            ));
        }
    }
}

/// The Service port of that number, if no workload has it as a target port. It does no harm when
/// its own target port `is_listed` too.
fn mistaken_port<'w>(
    workloads: &[&'w Workload],
    number: u16,
    is_listed: impl Fn(u16) -> bool,
) -> Option<(&'w Port, &'w Workload)> {
    let is_target = |workload: &&Workload| {
        workload.inbound.contains_key(&number)
            || workload.ports.iter().any(|port| port.target_port == number)
    };
    let mut ports = workloads
        .iter()
        .flat_map(|workload| workload.ports.iter().zip(std::iter::repeat(*workload)));
    ports
        .find(|(port, _)| port.service_port == number && !is_listed(port.target_port))
        .filter(|_| !workloads.iter().any(is_target))
}

fn allow_drops_tcp<'s>(
    rule_context: RuleContext<'s>,
    http: &'s Constraint,
) -> Option<Candidate<'s>> {
    let knows_ports = rule_context.inbound_ports().next().is_some();
    named_ports(rule_context.rule.constraints()).find_map(|(port, value)| {
        let on_port =
            || rule_context.reached().filter(move |inbound| inbound.port.target_port == port);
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
        let evidence = Evidence::new(rule_context, Effect::Misses).on(on_port()).over_tcp();
        Some(
            rule_context.candidate(Id::AllowDropsTcp, &value.span, message, fix).shown_by(evidence),
        )
    })
}

fn service_ports<'s>(
    rule_context: RuleContext<'s>,
    matcher: &'s ConstraintMatcher<'s>,
    candidates: &mut Vec<Candidate<'s>>,
) {
    for (list, effect) in
        [(&matcher.values, Effect::Misses), (&matcher.not_values, Effect::Decides)]
    {
        for value in list.written {
            let Ok(number) = value.parse::<u16>() else { continue };
            let mistaken =
                mistaken_port(rule_context.workloads, number, |target| list.has_port(target));
            let Some((port, workload)) = mistaken else { continue };
            let is_missed =
                |port: &Port| port.service_port == number && !list.has_port(port.target_port);
            let message = format!(
                "{number} is a Service port of {}, and a policy sees its target port, {}",
                workload.short_name, port.target_port
            );
            let fix = format!("write \"{}\"", port.target_port);
            let evidence = Evidence::new(rule_context, effect).about(matcher.constraint);
            let evidence =
                evidence.on(rule_context.inbound_ports().filter(|inbound| is_missed(inbound.port)));
            candidates.push(
                rule_context
                    .candidate(Id::ServicePort, &value.span, message, fix)
                    .shown_by(evidence),
            );
        }
    }
}
