//! Requests that a route, or the lack of one, takes past a rule.

use std::collections::HashSet;

use super::context::{LintContext, RuleContext, field};
use super::evidence::{Effect, Evidence, MAX_PORTS};
use super::finding::{Candidate, Id};
use super::meant::instance;
use crate::input::objects::{
    Action, Attribute, Constraint, HeaderKey, HttpMatch, HttpRule, PathRewrite, TextMatch,
};
use crate::mesh::{Mesh, Workload, WorkloadKind};
use crate::model::source::{Spanned, quoted};
use crate::predict::StringMatch;

/// How many values of a field are tried on each route.
const MAX_VALUES: usize = 16;

/// One match of a gateway's route.
pub(super) struct GatewayRoute<'s> {
    pub gateway: &'s Workload,
    /// One that its virtual host takes, unless that takes any.
    pub host: Option<String>,
    pub rule: &'s HttpRule,
    pub matched: &'s HttpMatch,
    pub backends: Vec<&'s Workload>,
}

/// The routes that rewrite a request or need a claim.
pub(super) fn of_interest(mesh: &Mesh) -> Vec<GatewayRoute<'_>> {
    let (mut routes, mut seen) = (Vec::new(), HashSet::new());
    for gateway in mesh.workloads.iter().filter(|workload| workload.kind == WorkloadKind::Gateway) {
        for (name, host) in mesh.virtual_hosts(gateway) {
            for (rule, matched) in host.sets.iter().flat_map(|set| mesh.routes.entries(set)) {
                let services =
                    rule.destinations().iter().flat_map(|to| mesh.registry.named(&to.host));
                let mut backends: Vec<_> = services
                    .flat_map(|service| &service.endpoints)
                    .map(|pod| &mesh[pod.workload])
                    .collect();
                backends.dedup_by_key(|backend| backend.id);
                backends.truncate(MAX_PORTS);
                let route = GatewayRoute {
                    gateway,
                    host: (name != "*").then(|| name.replace('*', "x")),
                    rule,
                    matched,
                    backends,
                };
                let is_new = seen.insert((
                    gateway.id,
                    name,
                    std::ptr::from_ref(rule),
                    std::ptr::from_ref(matched),
                ));
                routes.extend(
                    (is_new
                        && (route.new_host().is_some()
                            || route.new_path().is_some()
                            || route.needs_claim()))
                    .then_some(route),
                );
            }
        }
    }
    routes
}

impl GatewayRoute<'_> {
    fn new_path(&self) -> Option<&PathRewrite> {
        self.rule.rewrite.as_ref()?.path.as_ref()
    }

    fn new_host(&self) -> Option<&str> {
        let rewritten = self.rule.rewrite.as_ref().and_then(|rewrite| rewrite.authority.as_deref());
        rewritten.or(self.rule.headers.as_ref().and_then(|edits| edits.authority.as_deref()))
    }

    fn needs_claim(&self) -> bool {
        self.matched.headers.keys().any(|key| matches!(key, HeaderKey::Claim(_)))
    }

    /// What the paths that it takes start with.
    fn start(&self) -> &str {
        match &self.matched.uri {
            Some(TextMatch::Exact(path) | TextMatch::Prefix(path)) => path,
            Some(TextMatch::Regex(pattern)) => literal_start(&pattern.text),
            Some(TextMatch::Present) | None => "/",
        }
    }

    /// Paths that it may rewrite to `wanted`. The prediction tells which of them it does.
    fn sources_of(&self, wanted: &str) -> Vec<String> {
        let start = self.start();
        let joined = |start: &str, rest: &str| {
            [format!("{start}{rest}"), format!("{}/{rest}", start.trim_end_matches('/'))]
        };
        let mut paths = match (self.new_path(), &self.matched.uri) {
            (None, _) => Vec::new(),
            (Some(PathRewrite::Matched(_)), Some(TextMatch::Exact(_) | TextMatch::Regex(_))) => {
                vec![start.into()]
            }
            (Some(PathRewrite::Matched(new)), _) => match wanted.strip_prefix(new) {
                Some(rest) => joined(start, rest).into_iter().rev().collect(),
                None => vec![start.into()],
            },
            (Some(PathRewrite::Regex(pattern, _)), _) => {
                let start = [start, literal_start(&pattern.text)]
                    .into_iter()
                    .max_by_key(|start| start.len())
                    .unwrap_or(start);
                wanted
                    .match_indices('/')
                    .flat_map(|(at, _)| joined(start, &wanted[at + 1..]))
                    .collect()
            }
        };
        paths.dedup();
        paths
    }
}

fn literal_start(regex: &str) -> &str {
    let regex = regex.trim_start_matches('^');
    &regex[..regex.find(|c| "\\.[(*+?{|$".contains(c)).unwrap_or(regex.len())]
}

pub(super) fn check<'s>(
    rule_context: RuleContext<'s>,
    routes: &'s [GatewayRoute<'s>],
    candidates: &mut Vec<Candidate<'s>>,
) {
    let selects =
        |workload: &Workload| rule_context.workloads.iter().any(|own| own.id == workload.id);
    match rule_context.policy.action {
        _ if rule_context.policy.dry_run => {}
        Action::Deny => {
            for route in routes {
                let is_at_gateway = selects(route.gateway);
                if is_at_gateway || route.backends.iter().any(|backend| selects(backend)) {
                    rewrite_bypass(rule_context, route, is_at_gateway, candidates);
                }
            }
        }
        Action::Custom => {
            let routes =
                routes.iter().filter(|route| route.needs_claim() && selects(route.gateway));
            candidates.extend(routes.map(|route| unasked(rule_context, route)));
        }
        Action::Allow => candidates.extend(
            rule_context
                .rule
                .when
                .iter()
                .find_map(|condition| forged_header(rule_context, condition)),
        ),
        Action::Audit => {}
    }
}

/// A gateway's rules see a request before its rewrite, and a server's after it.
fn rewrite_bypass<'s>(
    rule_context: RuleContext<'s>,
    route: &'s GatewayRoute<'s>,
    is_at_gateway: bool,
    candidates: &mut Vec<Candidate<'s>>,
) {
    let candidate = |value: &Spanned<String>, paths: Vec<String>| {
        let origin = &route.rule.origin;
        let (how, fix) = match is_at_gateway {
            true => (
                format!("to {}, and this rule sees them only before that", quoted(value)),
                "deny it at the server too, which sees the rewritten request",
            ),
            false => (
                format!("for {}, and this rule sees them only after that", quoted(value)),
                "deny it at the gateway too, or add what it is rewritten to",
            ),
        };
        let message = format!("{origin} ({}) rewrites requests {how}", origin.span);
        let mut candidate = rule_context
            .candidate(Id::RewriteBypass, &value.span, message, fix)
            .because_of(rule_context.id());
        candidate.finding.subject += &origin.object.meta.id;
        candidate
            .shown_by(Evidence::new(rule_context, Effect::RewrittenPast).by_route(route, paths))
    };
    let on_paths = || {
        rule_context.rule.constraints().filter(|constraint| constraint.attribute == Attribute::Path)
    };
    for value in on_paths()
        .filter(|_| route.new_path().is_some())
        .flat_map(|constraint| constraint.values.iter().take(MAX_VALUES))
    {
        let named = instance(&Attribute::Path, value);
        let paths = if is_at_gateway {
            route.sources_of(&named)
        } else {
            Vec::from_iter(named.starts_with(route.start()).then_some(named))
        };
        candidates.extend((!paths.is_empty()).then(|| candidate(value, paths)));
    }
    let missed = route
        .new_host()
        .and_then(|new| if is_at_gateway { Some(new) } else { route.host.as_deref() });
    let on_hosts = rule_context
        .rule
        .constraints()
        .filter(|constraint| constraint.attribute == Attribute::Host);
    let mut hosts = on_hosts.flat_map(|constraint| &constraint.values);
    let named = missed.and_then(|host| {
        hosts.find(|value| StringMatch::new(&value.to_ascii_lowercase()).matches(host))
    });
    candidates.extend(named.map(|value| candidate(value, paths_for(rule_context, route))));
}

/// The route's own path, and those of the rule.
fn paths_for(rule_context: RuleContext, route: &GatewayRoute) -> Vec<String> {
    let on_paths = rule_context
        .rule
        .constraints()
        .filter(|constraint| constraint.attribute == Attribute::Path);
    let named = on_paths
        .flat_map(|constraint| &constraint.values)
        .map(|value| instance(&Attribute::Path, value));
    [route.start().to_owned()]
        .into_iter()
        .chain(named.filter(|path| path.starts_with(route.start())).take(MAX_VALUES))
        .collect()
}

/// Envoy asks no authorizer about a request that has no route, and the token is verified later.
fn unasked<'s>(rule_context: RuleContext<'s>, route: &'s GatewayRoute<'s>) -> Candidate<'s> {
    let origin = &route.rule.origin;
    let message = format!(
        "a request whose only route is {origin} ({}), which needs a claim, gets past this rule unasked",
        origin.span
    );
    let fix = "give that host a last route that needs no claim";
    let evidence = Evidence::new(rule_context, Effect::Unasked)
        .by_route(route, paths_for(rule_context, route));
    rule_context
        .candidate(Id::AuthorizerSkipped, &rule_context.rule.span, message, fix)
        .because_of(&origin.object.meta.id)
        .shown_by(evidence)
}

fn forged_header<'s>(
    rule_context: RuleContext<'s>,
    condition: &'s Constraint,
) -> Option<Candidate<'s>> {
    let Attribute::Header(name) = &condition.attribute else { return None };
    let writer =
        writer_of(rule_context.context, rule_context.workloads, &name.to_ascii_lowercase())
            .filter(|_| !condition.values.is_empty())?;
    let message = format!(
        "this rule trusts {}, which {writer} is meant to set, and a caller can send it itself",
        field(condition)
    );
    let fix = format!(
        "let in only what has passed {writer}: leave no path out of it, do not fail open, and if it is at a gateway, name that under `from`"
    );
    let candidate = rule_context.candidate(Id::AuthorizerSkipped, &condition.span, message, fix);
    Some(
        candidate
            .because_of(format!("{} {name}", rule_context.policy.meta.id))
            .shown_by(Evidence::new(rule_context, Effect::Forged).about(condition).required()),
    )
}

/// What writes the header at one of the workloads, or at a gateway, in words.
fn writer_of(context: &LintContext, workloads: &[&Workload], header: &str) -> Option<String> {
    let mesh = context.mesh;
    let gateways = mesh.workloads.iter().filter(|workload| workload.kind == WorkloadKind::Gateway);
    workloads.iter().copied().take(MAX_PORTS).chain(gateways).find_map(|proxy| {
        let sets = |name: &&Spanned<String>| {
            let listed = mesh
                .provider(name)
                .and_then(|provider| provider.http.as_ref())
                .map_or(&[][..], |http| &http.to_upstream_on_allow);
            listed
                .iter()
                .any(|pattern| StringMatch::new(&pattern.to_ascii_lowercase()).matches(header))
        };
        let provider =
            proxy.policies.iter().filter_map(|policy| policy.provider.as_ref()).find(sets);
        let mut copies = proxy.jwt_rules.iter().flat_map(|rule| &rule.output_claim_to_headers);
        let is_copied = proxy.kind == WorkloadKind::Gateway
            && copies.any(|copy| copy.header.eq_ignore_ascii_case(header));
        // Nobody takes a bare `authorization` header for proof of who calls.
        (provider
            .filter(|_| header != "authorization")
            .map(|name| format!("the authorizer {}", quoted(name))))
        .or_else(|| is_copied.then(|| format!("the token check of {}", proxy.short_name)))
    })
}
