//! Finds the rule that makes another redundant, without trying every pair.
//!
//! A rule is filed under the rarest thing that it insists on: a label of its selector, or the
//! values of one field. Any rule that it makes redundant must insist on that too, and so looks there.

use std::collections::{HashMap, HashSet};

use super::causes::Cause;
use super::context::{LintContext, POLICY, RuleContext};
use super::evidence::{Effect, Evidence};
use super::finding::{Candidate, Id};
use crate::analysis::rule_includes;
use crate::input::objects::{
    Action, Attribute, AuthorizationPolicy, Clause, Constraint, TargetRef, selects,
};

/// How many rules under one key are tried, which keeps the work linear.
const MAX_TRIED: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key<'s> {
    Anything,
    Label(&'s str, &'s str),
    Exact(&'s Attribute, &'s str),
    /// A pattern, by its literal start up to a slash. Empty for a suffix and for a network.
    Below(&'s Attribute, &'s str),
}

impl<'s> Key<'s> {
    fn of(attribute: &'s Attribute, value: &'s str) -> Self {
        use Attribute::{DestinationIp, RemoteIp, SourceIp};
        let is_network =
            matches!(attribute, SourceIp | RemoteIp | DestinationIp) && value.contains('/');
        match value.find('*') {
            Some(star) => Self::Below(attribute, &value[..value[..star].rfind('/').unwrap_or(0)]),
            None if is_network => Self::Below(attribute, ""),
            None => Self::Exact(attribute, value),
        }
    }

    /// Where the values that include `value` are filed.
    fn including(attribute: &'s Attribute, value: &'s str) -> impl Iterator<Item = Self> {
        let slashes = value.match_indices('/').map(|(at, _)| at).filter(|at| *at > 0);
        let stems = [0].into_iter().chain(slashes.take(MAX_TRIED));
        let patterns = stems.map(move |end| Self::Below(attribute, &value[..end]));
        [Self::Exact(attribute, value)].into_iter().chain(patterns)
    }
}

fn labels<'s>(rule_context: RuleContext<'s>) -> impl Iterator<Item = Key<'s>> {
    rule_context.policy.attachment.selector.iter().map(|(key, value)| Key::Label(key, value))
}

fn keys(constraint: &Constraint) -> impl Iterator<Item = Key<'_>> {
    constraint.values.iter().map(|value| Key::of(&constraint.attribute, value))
}

/// Each thing that a rule insists on, as the keys of which a request must meet one.
fn demands(rule_context: RuleContext<'_>) -> Vec<Vec<Key<'_>>> {
    let mut demands: Vec<Vec<_>> = labels(rule_context).map(|label| vec![label]).collect();
    demands.extend(rule_context.rule.when.iter().map(|condition| keys(condition).collect()));
    for entries in [&rule_context.rule.from, &rule_context.rule.to] {
        for first in entries.iter().take(1).flat_map(|entry| &entry.constraints) {
            let is_alike = |constraint: &&Constraint| {
                constraint.attribute == first.attribute && !constraint.values.is_empty()
            };
            let alike =
                || entries.iter().map(|entry: &Clause| entry.constraints.iter().find(is_alike));
            if alike().all(|found| found.is_some()) {
                demands.push(alike().flatten().flat_map(keys).collect());
            }
        }
    }
    demands.retain(|keys| !keys.is_empty());
    demands
}

pub(super) struct Index<'s> {
    /// By namespace, the rules that are filed under each key.
    namespaces: HashMap<&'s str, HashMap<Key<'s>, Vec<RuleContext<'s>>>>,
}

impl<'s> Index<'s> {
    pub fn new(context: &'s LintContext<'s>) -> Self {
        let rejections =
            context.input.rejections.iter().filter(|rejection| rejection.kind == POLICY);
        let rejected: HashSet<_> = rejections.map(|rejection| &rejection.id).collect();
        let rules =
            context.rules().filter(|rule_context| !rejected.contains(&rule_context.policy.meta.id));
        let rules: Vec<_> =
            rules.map(|rule_context| (rule_context, demands(rule_context))).collect();
        let mut uses = HashMap::<Key, usize>::new();
        for key in rules.iter().flat_map(|(_, demands)| demands).flatten() {
            *uses.entry(*key).or_default() += 1;
        }
        let mut namespaces = HashMap::<_, HashMap<_, Vec<_>>>::new();
        for (rule_context, demands) in &rules {
            let rarest = demands.iter().min_by_key(|keys| keys.iter().map(|key| uses[key]).max());
            let by_key = namespaces.entry(&*rule_context.policy.meta.namespace).or_default();
            for key in rarest.map_or(&[Key::Anything][..], Vec::as_slice) {
                by_key.entry(*key).or_default().push(*rule_context);
            }
        }
        Self { namespaces }
    }

    pub fn redundancy_of(&self, rule_context: RuleContext<'s>) -> Option<Candidate<'s>> {
        let (rule, root) = (rule_context.rule, &*rule_context.context.mesh.config.root_namespace);
        let namespace = &*rule_context.policy.meta.namespace;
        let namespaces = [Some(namespace), (namespace != root).then_some(root)];
        let namespaces = namespaces.map(|namespace| self.namespaces.get(namespace?));
        let entries = rule.from.iter().take(1).chain(rule.to.iter().take(1));
        let values = (entries.flat_map(|entry| &entry.constraints).chain(&rule.when)).filter_map(
            |constraint| Some(Key::including(&constraint.attribute, constraint.values.first()?)),
        );
        let keys = [Key::Anything].into_iter().chain(labels(rule_context)).chain(values.flatten());
        let filed =
            keys.flat_map(|key| namespaces.into_iter().filter_map(move |filed| filed?.get(&key)));
        let by = *filed
            .flat_map(|rules| rules.iter().take(MAX_TRIED))
            // Of two rules that say the same, the first stays.
            .filter(|by| {
                makes_redundant(**by, rule_context)
                    && (comes_first(**by, rule_context) || !makes_redundant(rule_context, **by))
            })
            .min_by_key(|by| (by.policy.action, by.rule.constraints().next().is_some()))?;

        let other = format!("{} ({})", by.id(), by.rule.span);
        Some(if by.policy.action == rule_context.policy.action {
            let message = format!("this rule adds nothing: {other} matches all that it does");
            let fix = |narrower: &str, removal: &str| match by.policy.action {
                Action::Allow => format!("narrow {narrower}, or remove {removal}"),
                _ => format!("remove {removal}"),
            };
            let origin = by.candidate(
                Id::DeadRule,
                &by.rule.span,
                "this rule matches all that several others do, so they add nothing",
                fix("it", "the others"),
            );
            let cause = Some(Cause::new(Id::DeadRule, by.id()).at(origin.finding));
            Candidate {
                cause,
                ..rule_context.candidate(
                    Id::DeadRule,
                    &rule.span,
                    message,
                    fix("the other rule", "this one"),
                )
            }
        } else {
            let message = format!("this rule allows nothing: {other} denies all that it matches");
            let fix = "remove it: a DENY comes before every ALLOW";
            rule_context
                .candidate(Id::DeadRule, &rule.span, message, fix)
                .because_of(format!("denied by {}", by.id()))
                .shown_by(Evidence::new(rule_context, Effect::Overruled))
        })
    }
}

fn comes_first(left: RuleContext, right: RuleContext) -> bool {
    let order = |rule_context: RuleContext| {
        (rule_context.rule.span.file.name.clone(), rule_context.rule.span.line, rule_context.index)
    };
    order(left) < order(right)
}

fn makes_redundant(wide: RuleContext, narrow: RuleContext) -> bool {
    let (over, under) = (wide.policy, narrow.policy);
    let decides_first = match (over.action, under.action) {
        (Action::Deny, Action::Allow) => !over.dry_run && !under.dry_run,
        (left, right) => {
            let provider = |policy: &AuthorizationPolicy| {
                policy.provider.as_ref().map(|name| name.value.clone())
            };
            left == right && over.dry_run == under.dry_run && provider(over) == provider(under)
        }
    };
    // An ALLOW rule with an HTTP field is absent from TCP chains.
    let stands_on_tcp = |rule_context: RuleContext| {
        rule_context.policy.action != Action::Allow || rule_context.http_field().is_none()
    };
    decides_first
        && !std::ptr::eq(wide.rule, narrow.rule)
        && selects_all_of(wide, narrow)
        && rule_includes(wide.matcher, narrow.matcher)
        && (stands_on_tcp(wide) || !stands_on_tcp(narrow))
}

/// Goes by the selectors, so that it also holds for workloads that are not in the input.
fn selects_all_of(wide: RuleContext, narrow: RuleContext) -> bool {
    let (over, under) = (&wide.policy.attachment, &narrow.policy.attachment);
    let namespace = &wide.policy.meta.namespace;
    let is_at_home = *namespace == narrow.policy.meta.namespace;
    let is_named = |target: &TargetRef| {
        over.targets.iter().any(|other| other.kind == target.kind && other.name == target.name)
    };
    match (&over.targets[..], &under.targets[..]) {
        ([], []) => {
            (is_at_home || *namespace == wide.context.mesh.config.root_namespace)
                && selects(&over.selector, &under.selector)
        }
        (_, targets) => is_at_home && !targets.is_empty() && targets.iter().all(is_named),
    }
}
