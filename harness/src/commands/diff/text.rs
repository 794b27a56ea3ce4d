//! The changes, for a reviewer.

use std::collections::BTreeSet;

use super::{Change, Diff, Direction, Group, ProbeRun};
use crate::analysis::DestinationPort;
use crate::input::objects::Action;
use crate::mesh::{Workload, WorkloadKind};
use crate::model::source::printable;
use crate::model::{Keyword, Verdict};
use crate::report::answers::{self, in_brief, rule_span, simulated_decider};
use crate::report::style::{BAD, GOOD, QUIET, STRONG, WARN, count, paint};
use crate::report::text::programs;
use crate::report::{callers, notes};

const SIDES: [&str; 2] = ["old", "new"];

pub(crate) fn render(diff: &Diff) -> String {
    let (mut lines, mut place, mut tokens) = (Vec::new(), None, BTreeSet::new());
    for group in &diff.groups {
        if place.replace((group.workload, group.port)) != Some((group.workload, group.port)) {
            let heading = heading(&diff.name_of(group.workload), group.port);
            lines.extend([String::new(), paint(STRONG, printable(&heading))]);
        }
        lines.push(format!("  {}", title(group.verdicts.direction())));
        let reasons = (0..2).filter_map(|side| Some((SIDES[side], reason(diff, group, side)?)));
        lines.extend(reasons.map(|(side, reason)| format!("    {side}: {}", printable(&reason))));

        for class in group.classes() {
            lines.push(format!("    {}", printable(&in_words(&class))));
            lines.extend(cause(diff, class[0]).map(|cause| format!("      cause: {cause}")));
            lines.push(paint(QUIET, format!("      such as {}", printable(&class[0].id))));
            tokens.extend(
                class[0]
                    .newest_probe()
                    .and_then(|(_, probe)| Some(probe.token.as_ref()?.name.clone())),
            );
        }
        for change in group.changes.iter().filter(|change| change.is_confirmed() == Some(false)) {
            lines.push(format!("      {}", printable(&change.id)));
            lines.extend(mismatches(change).map(|both| {
                format!("        {} {}", paint(BAD, "NOT CONFIRMED"), printable(&both))
            }));
        }
    }
    lines.push(String::new());
    let tokens = diff.tokens.iter().filter(|token| tokens.contains(&token.name));
    lines.extend(tokens.map(|token| printable(&answers::token(token)).into_owned()));
    lines.extend(notes::lines(&diff.notes));
    lines.extend(
        diff.gaps.sentences().map(|gap| format!("{} {}", paint(WARN, "sampled:"), printable(&gap))),
    );
    let (found, checked) = (summary(diff), checked(diff));
    lines.push(match (&diff.groups[..], diff.is_exhaustive()) {
        ([], true) => paint(GOOD, found),
        ([], false) => paint(WARN, found),
        _ => found,
    });
    let is_unconfirmed = diff.changes().any(|change| change.is_confirmed() == Some(false));
    lines.extend(checked.map(|checked| if is_unconfirmed { paint(BAD, checked) } else { checked }));
    format!("{}\n{}\n", paint(STRONG, printable(&versions(diff))), lines.join("\n"))
}

pub(super) fn versions(diff: &Diff) -> String {
    match &diff.across {
        Some((old, _)) => format!("From {} to {}", programs(old), programs(&diff.programs)),
        None => programs(&diff.programs),
    }
}

/// `CALLERS: CONDITIONS`.
fn in_words(class: &[&Change]) -> String {
    format!("{}: {}", callers(class.iter().map(|change| &*change.from)), class[0].when)
}

/// Only where versions are compared.
pub(super) fn cause(diff: &Diff, change: &Change) -> Option<String> {
    diff.across.as_ref()?;
    Some(match change.cause.and_then(|name| Some((name, super::versions::summary_of(name)?))) {
        Some((name, summary)) => format!("{name}, the change by which {summary}"),
        None => "no known change".into(),
    })
}

pub(super) fn heading(
    label: &str,
    DestinationPort { number: port, direct, stands_for_the_rest, via }: DestinationPort,
) -> String {
    match (stands_for_the_rest, direct, via) {
        (true, ..) => format!("{label}, any other container port"),
        (_, true, _) => format!("{label}, container port {port}"),
        (.., Some(_)) => format!("{label}:{port}, through a gateway"),
        _ => format!("{label}:{port}"),
    }
}

fn title(direction: Direction) -> String {
    let style = match direction {
        Direction::Allowed | Direction::Denied => BAD,
        Direction::Added | Direction::Removed => WARN,
        Direction::StillBlocked => QUIET,
    };
    paint(style, direction.keyword().replace('-', " "))
}

/// The verdict on one side, and what decided it.
pub(super) fn reason(diff: &Diff, group: &Group, side: usize) -> Option<String> {
    let mesh = diff.meshes[side];
    let run = group.changes.first()?.sides[side].as_ref();
    let (Some(run), Some((verdict, rule, _))) = (run, &group.verdicts.0[side]) else {
        let other = group.changes.first()?.sides[1 - side].as_ref()?;
        let has_port = |workload: &Workload| {
            group.port.direct
                || workload.port(group.port.number).is_some_and(|port| port.unsupported.is_none())
        };
        let is_bypassed = |workload: &Workload| {
            let served = workload.port(group.port.number).filter(|_| !group.port.direct);
            workload.bypasses_sidecar(served.map_or(group.port.number, |port| port.target_port))
        };
        return Some(match group.workload[side].map(|id| &mesh[id]) {
            None => "no such workload".into(),
            Some(workload) if workload.unsupported.is_some() => "not modelled".into(),
            Some(workload) if is_bypassed(workload) => {
                "it bypasses the sidecar, and is open to all".into()
            }
            Some(workload) if !has_port(workload) || other.probe.from.workload.is_none() => {
                "no such port".into()
            }
            Some(_) => "no such caller".into(),
        });
    };
    let stopped_at = |proxy: &&Workload| run.predicted.at.as_ref() == Some(&proxy.short_name);
    let is_crossed = |workload: &&Workload| {
        run.predicted.hops.iter().any(|hop| !hop.is_outbound && hop.workload == workload.short_name)
    };
    let to = run.probe.to.workload;
    let mut proxies =
        mesh.waypoints_in_front_of(to).chain(mesh.workloads.iter().filter(is_crossed));
    let (workload, route) =
        (proxies.find(stopped_at).unwrap_or(&mesh[to]), &group.verdicts.1[side]);
    let mut allows =
        workload.policies.iter().filter(|policy| policy.action == Action::Allow && !policy.dry_run);
    let why = match (verdict, rule) {
        _ if run.predicted.simulated.is_some() => simulated_decider(mesh, &run.predicted)?,
        (_, Some(rule)) => {
            let at = rule_span(mesh, rule).map(|at| format!(" ({at})")).unwrap_or_default();
            format!("by {rule}{at}")
        }
        (Verdict::Allow, None)
            if matches!(workload.kind, WorkloadKind::Unmeshed | WorkloadKind::External) =>
        {
            "it has no proxy".into()
        }
        (Verdict::Allow, None) => "no ALLOW policy applies".into(),
        (Verdict::Deny, None) => {
            let named: Vec<_> = allows
                .by_ref()
                .take(3)
                .map(|policy| format!("{} ({})", policy.meta.id, policy.meta.span))
                .collect();
            let more = match allows.count() {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            format!("no rule matches in {}{more}", named.join(", "))
        }
        (Verdict::BadToken, None) => match workload.jwt_rules.first() {
            Some(rule) => format!("RequestAuthentication rejects the token ({})", rule.span),
            None => "the token is rejected".into(),
        },
        (Verdict::BadRequest, None) => "Envoy cannot read it as HTTP".into(),
        (Verdict::Answered, None) => "a proxy answers by itself".into(),
        (Verdict::NoRoute, None) => match (&run.predicted.reaches, route) {
            (Some(other), _) => format!("it goes to {other}"),
            (None, Some(_)) => "its destination does not exist".into(),
            (None, None) => "no route leads to it".into(),
        },
        (Verdict::Refused, None) => refusal(workload, run),
    };
    let route = route.as_ref().map(|route| format!("; route: {route}")).unwrap_or_default();
    Some(format!("{verdict}, {why}{route}"))
}

fn refusal(workload: &Workload, run: &ProbeRun) -> String {
    let ProbeRun { probe, predicted, .. } = run;
    if predicted.at.as_ref() != Some(&workload.short_name) {
        return "the caller's own proxy stops it".into();
    }
    let port = workload.port(probe.to.port).filter(|_| !probe.direct);
    let mode = workload.mtls.on(port.map_or(probe.to.port, |port| port.target_port));
    match workload.kind {
        WorkloadKind::Sidecar => format!("the connection is not accepted (mTLS is {mode})"),
        _ => "the connection is not accepted".into(),
    }
}

/// Where Envoy did not do as predicted.
pub(super) fn mismatches(change: &Change) -> impl Iterator<Item = String> {
    let mismatch = |(side, run): (&str, &Option<ProbeRun>)| {
        let run = run.as_ref()?;
        let seen = match run.observed.as_ref()? {
            Ok(observed) => format!("observed {}", in_brief(&observed.answer, &[])),
            Err(fault) => format!("error: {fault}"),
        };
        Some(format!("{side}: predicted {}; {seen}", in_brief(&run.predicted, &[])))
    };
    SIDES.into_iter().zip(&change.sides).filter_map(mismatch)
}

pub(super) fn summary(diff: &Diff) -> String {
    if diff.groups.is_empty() {
        return match diff.is_exhaustive() {
            true => "no verdict changes (exhaustive)".into(),
            false => "no change found, but that is sampled and not proven".into(),
        };
    }
    let totals = Direction::ALL.iter().filter_map(|direction| {
        let groups =
            diff.groups.iter().filter(|group| group.verdicts.direction() == *direction).count();
        (groups > 0).then(|| format!("{groups} {}", direction.keyword().replace('-', " ")))
    });
    let totals = totals.collect::<Vec<_>>().join(", ");
    let rest = if diff.is_exhaustive() {
        "nothing else changes (exhaustive)"
    } else {
        "there may be more (sampled)"
    };
    format!("{}: {totals}; {rest}", count(diff.groups.len(), "change"))
}

/// What Envoy's part was, if it had one.
pub(super) fn checked(diff: &Diff) -> Option<String> {
    let total = count(diff.changes().count(), "request");
    Some(
        match (
            diff.changes().filter(|change| change.is_confirmed() == Some(false)).count(),
            &diff.across,
        ) {
            (0, Some((_, sent))) => {
                format!("{} sent through both versions", count(*sent, "request"))
            }
            _ if diff.groups.is_empty() => return None,
            _ if diff.programs.envoy.is_none() => {
                format!("{total} predicted, and not sent to Envoy")
            }
            (0, _) => format!("{total} confirmed on Envoy"),
            (failed, _) => format!("{failed} of {total} NOT CONFIRMED on Envoy"),
        },
    )
}
