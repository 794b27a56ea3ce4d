//! Which rule a proxy takes for a request, worked out from the route objects.

mod edits;
mod matching;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

pub(super) use edits::edit;
pub(super) use matching::text_fits;
pub(crate) use matching::{RouteCondition, conditions};

use super::Attributes;
use super::http::has_route;
use crate::input::objects::{
    HeaderKey, HttpMatch, HttpRule, RouteObject, RuleOrigin, StreamRule, TextMatch,
};
use crate::mesh::{BoundHttp, BoundStream, MatchId, Routes, VirtualHost};
use crate::model::{HttpRequest, Rewritten, Text, WorkloadId};

/// What a proxy's routes did with a request.
#[derive(Default)]
pub(crate) struct RouteStep {
    pub at: Text,
    /// Absent at the caller's sidecar.
    pub gateway: Option<WorkloadId>,
    /// The rule that was taken.
    pub taken: Option<RuleOrigin>,
    /// The match of an HTTP rule that was chosen, even if a filter then stopped the request.
    pub chosen: Option<MatchId>,
    /// The objects whose rule would have been taken, had they been applied first.
    pub rivals: Vec<Arc<RouteObject>>,
    /// Where the request was sent: `HOST:PORT`, with any subset.
    pub destination: Option<String>,
    /// The request before and after the rule edited it.
    pub edit: Option<Box<[HttpRequest; 2]>>,
    pub rewrote: Rewritten,
    /// The rules for the request's Host, and what they were tried on. Absent for a connection.
    pub tried: Option<Box<(Vec<BoundHttp>, Attributes)>>,
}

/// What a proxy's routes have for a request.
pub(super) enum Choice<'m> {
    /// A route that no object states: to a sidecar's application or a service, or an assumed one.
    Default,
    /// `httpsRedirect`.
    ToHttps,
    Rule(Fit<'m>),
    EmptyScheme,
    NoHost,
    NoRule,
}

/// A rule, and the match of it that a request meets.
pub(super) struct Fit<'m> {
    pub id: MatchId,
    pub rule: &'m HttpRule,
    pub matched: &'m HttpMatch,
    /// Of the listener.
    pub port: u16,
    pub rivals: Vec<Arc<RouteObject>>,
}

impl Choice<'_> {
    pub fn chosen(&self) -> Option<MatchId> {
        if let Self::Rule(fit) = self { Some(fit.id) } else { None }
    }

    pub fn is_route(&self) -> bool {
        matches!(self, Self::Default | Self::ToHttps | Self::Rule(_))
    }
}

/// Chooses among the routes of one mesh.
#[derive(Clone, Copy)]
pub(super) struct Router<'m> {
    pub routes: &'m Routes,
    /// Of the objects with no timestamp, one that is taken to have been applied first.
    pub applied_first: Option<&'m RouteObject>,
    pub forced: Option<ForcedRoute>,
}

/// A choice that a proxy is taken to make whatever the request is.
#[derive(Clone, Copy)]
pub(crate) struct ForcedRoute {
    /// If not, at the caller's sidecar.
    pub at_gateway: bool,
    pub chosen: Option<MatchId>,
}

/// The virtual host for a Host: its own, or else the longest wildcard's.
pub(super) fn virtual_host<'m>(
    hosts: &'m BTreeMap<String, VirtualHost>,
    host: &str,
) -> Option<&'m VirtualHost> {
    let host = domain(host);
    let suffixes = (1..=host.len()).filter_map(|start| host.get(start..));
    let wildcard = || suffixes.map(|suffix| format!("*{suffix}")).find_map(|name| hosts.get(&name));
    hosts.get(&host).or_else(wildcard)
}

/// A Host as Envoy looks it up: in lower case, and without its port.
pub(super) fn domain(host: &str) -> String {
    let parts = host.rsplit_once(':').filter(|(_, port)| !port.contains(']'));
    parts.map_or(host, |parts| parts.0).to_ascii_lowercase()
}

impl<'m> Router<'m> {
    /// The sets of a virtual host are tried in turn, and all their catch-alls come last. See
    /// `SortVHostRoutes` in istio/pilot/pkg/networking/core/route/route.go.
    pub fn at_gateway(self, host: Option<&VirtualHost>, seen: &Attributes) -> Choice<'m> {
        let Some(request) = seen.http.as_ref().filter(|request| has_route(request)) else {
            return Choice::EmptyScheme;
        };
        let Some(host) = host else { return Choice::NoHost };
        if host.requires_tls && request.values("x-forwarded-proto").ne(["https"]) {
            return Choice::ToHttps;
        }
        if self.routes.are_assumed {
            return Choice::Default;
        }
        if let Some(forced) = self.forced_among(&host.sets, true) {
            return forced;
        }
        let mut fits: Vec<_> = host.sets.iter().flat_map(|set| self.fits(set, seen)).collect();
        fits.sort_by_key(|(_, fit)| is_catch_all(fit.matched));
        self.first_fit(&fits)
    }

    /// The `sets` are tried in turn, catch-alls and all.
    pub fn at_waypoint(self, sets: &[BoundHttp], seen: &Attributes) -> Choice<'m> {
        let fits: Vec<_> = sets.iter().flat_map(|set| self.fits(set, seen)).collect();
        self.first_fit_by(&fits, |_| false)
    }

    /// Only one of the `sets` counts, whether or not it has a rule for the request.
    pub fn at_sidecar(
        self,
        sets: &[BoundHttp],
        seen: &Attributes,
    ) -> (Choice<'m>, Vec<Arc<RouteObject>>) {
        let (set, mut rivals) = self.oldest(sets, |set| (set.tier, self.routes.object_of(set)));
        let fits: Vec<_> = set.into_iter().flat_map(|set| self.fits(set, seen)).collect();
        let mut choice = self.forced_among(sets, false).unwrap_or_else(|| self.first_fit(&fits));
        if let Choice::Rule(fit) = &mut choice {
            rivals.append(&mut fit.rivals);
        }
        (
            if seen.http.as_ref().is_some_and(has_route) { choice } else { Choice::EmptyScheme },
            rivals,
        )
    }

    /// The rule for a connection, its listener's port, and its rivals.
    pub fn for_stream(
        self,
        rules: &[BoundStream],
    ) -> Option<(&'m StreamRule, u16, Vec<Arc<RouteObject>>)> {
        let rule = |bound: &BoundStream| self.routes.stream(bound).0;
        let (first, rivals) = self.oldest(rules, |bound| (bound.tier, &rule(bound).origin.object));
        first.map(|first| (rule(first), first.port, rivals))
    }

    fn forced_among(self, sets: &[BoundHttp], at_gateway: bool) -> Option<Choice<'m>> {
        let forced = self.forced.filter(|forced| forced.at_gateway == at_gateway)?;
        let Some(id) = forced.chosen else { return Some(Choice::NoRule) };
        let set = sets.iter().find(|set| set.ids().any(|own| own == id))?;
        Some(Choice::Rule(self.fit(set, id)))
    }

    fn fit(self, set: &BoundHttp, id: MatchId) -> Fit<'m> {
        let (rule, matched) = self.routes.entry(id);
        Fit { id, rule, matched, port: set.port, rivals: Vec::new() }
    }

    fn first_fit(self, fits: &[(&BoundHttp, Fit<'m>)]) -> Choice<'m> {
        self.first_fit_by(fits, is_catch_all)
    }

    fn first_fit_by(
        self,
        fits: &[(&BoundHttp, Fit<'m>)],
        comes_last: fn(&HttpMatch) -> bool,
    ) -> Choice<'m> {
        let (first, rivals) = self.oldest(fits, |(set, fit)| {
            let own = &fit.rule.origin.object;
            let owner = if own.is_of_gateway_api() { own } else { self.routes.object_of(set) };
            ((set.tier, comes_last(fit.matched)), owner)
        });
        first.map_or(Choice::NoRule, |(_, fit)| Choice::Rule(Fit { rivals, ..*fit }))
    }

    /// The first of the `candidates`, and the objects of the others that only their age puts behind
    /// it, where that is not known.
    fn oldest<'c, T, S: PartialEq>(
        self,
        candidates: &'c [T],
        standing: impl Fn(&T) -> (S, &'m Arc<RouteObject>),
    ) -> (Option<&'c T>, Vec<Arc<RouteObject>>) {
        let Some((first, others)) = candidates.split_first() else { return (None, Vec::new()) };
        let (rank, owner) = standing(first);
        let mut rivals = Vec::new();
        for other in others.iter().filter(|_| owner.meta.created.is_none()) {
            let (other_rank, object) = standing(other);
            let is_known = |known: &Arc<RouteObject>| Arc::ptr_eq(known, object);
            if other_rank != rank
                || object.meta.created.is_some()
                || is_known(owner)
                || rivals.iter().any(is_known)
            {
                continue;
            }
            if self.applied_first.is_some_and(|first| std::ptr::eq(first, &**object)) {
                return (Some(other), Vec::new());
            }
            rivals.push(object.clone());
        }
        (Some(first), rivals)
    }

    /// The first match of a VirtualService that fits. Of the Gateway API's, all that rank highest.
    fn fits<'s>(self, set: &'s BoundHttp, seen: &Attributes) -> Vec<(&'s BoundHttp, Fit<'m>)> {
        let mut fitting = set
            .ids()
            .map(|id| self.fit(set, id))
            .filter(|fit| conditions(fit.rule, fit.matched).all(|condition| condition.holds(seen)));
        let mut best = Vec::from_iter(fitting.next());
        if self.routes.object_of(set).is_of_gateway_api() {
            best.extend(fitting);
            let highest = best.iter().map(|fit| precedence(fit.matched)).min();
            best.retain(|fit| Some(precedence(fit.matched)) == highest);
        }
        best.into_iter().map(|fit| (set, fit)).collect()
    }
}

/// A rule with one of its matches.
pub(crate) type RouteEntry<'m> = (&'m HttpRule, &'m HttpMatch);

impl RouteStep {
    /// The match that an HTTP request took, if it took one, and those that it had to miss.
    pub fn entries<'m>(&self, routes: &'m Routes) -> (Option<RouteEntry<'m>>, Vec<RouteEntry<'m>>) {
        let Some((sets, _)) = self.tried.as_deref() else { return Default::default() };
        let mut entries = Vec::new();
        for set in sets.iter().take(if self.gateway.is_some() { sets.len() } else { 1 }) {
            let start = entries.len();
            entries.extend(routes.entries(set));
            if routes.object_of(set).is_of_gateway_api() {
                entries[start..].sort_by_key(|(_, matched)| precedence(matched));
            }
        }
        if self.gateway.is_some() {
            entries.sort_by_key(|(_, matched)| is_catch_all(matched));
        }
        let taken = self.chosen.map(|id| routes.entry(id));
        let is_taken = |(rule, matched): &RouteEntry| {
            taken.is_some_and(|taken| {
                std::ptr::eq(taken.0, *rule) && std::ptr::eq(taken.1, *matched)
            })
        };
        entries.truncate(entries.iter().position(is_taken).unwrap_or(entries.len()));
        (taken, entries)
    }
}

/// Lower comes first. See `sortHTTPRoutes` in istio/pilot/pkg/config/kube/gateway/conversion.go.
fn precedence(matched: &HttpMatch) -> impl Ord + use<> {
    let path = match &matched.uri {
        Some(TextMatch::Exact(path)) => (3, path.len()),
        Some(TextMatch::Prefix(path)) => (2, path.len()),
        Some(TextMatch::Regex(pattern)) => (1, pattern.text.len()),
        Some(TextMatch::Present) | None => (0, 0),
    };
    let has_method = matched
        .headers
        .keys()
        .any(|key| matches!(key, HeaderKey::Header(name) if name == ":method"));
    Reverse((path, has_method, matched.headers.len(), matched.query.len()))
}

fn is_catch_all(matched: &HttpMatch) -> bool {
    let any_path = match &matched.uri {
        None | Some(TextMatch::Present) => true,
        Some(TextMatch::Prefix(prefix)) => prefix == "/",
        Some(TextMatch::Regex(pattern)) => pattern.text == ".*",
        Some(TextMatch::Exact(_)) => false,
    };
    any_path
        && matched.headers.is_empty()
        && matched.without_headers.is_empty()
        && matched.query.is_empty()
}
