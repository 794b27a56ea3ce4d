//! What lies behind a mismatch: the object or the setting that a reader would not think to look at.

use super::Hop;
use super::steps::StepTrace;
use crate::input::objects::{
    Action, Attribute, AuthorizationPolicy, ClientTlsMode, MtlsMode, PathNormalization,
};
use crate::mesh::{Mesh, Workload};
use crate::model::source::quoted;
use crate::model::{Probe, Verdict, masked_host, some_of};
use crate::predict::rbac::Rule;
use crate::predict::{
    Connection, Prediction, Predictor, Reason, Sender, StringMatch, TlsFailure, normalize,
};

/// One request, and what is predicted to become of it.
pub(super) struct Causes<'a> {
    pub mesh: &'a Mesh,
    pub predictor: &'a Predictor<'a>,
    pub probe: &'a Probe,
    pub prediction: &'a Prediction<'a>,
    pub hops: &'a [Hop],
}

impl Causes<'_> {
    /// One sentence for each.
    pub fn all(&self) -> Vec<String> {
        let of_transport =
            self.prediction.connections.iter().flat_map(|connection| self.of_plaintext(connection));
        let of_request =
            [self.of_way(), self.of_server_name(), self.of_normalization(), self.of_query()];
        of_transport
            .chain(of_request.into_iter().flatten())
            .chain(self.of_callers_policies())
            .collect()
    }

    /// Whether a rule that the request reached has a field whose name passes the test.
    fn reads(&self, hop: &Hop, test: impl Fn(&str) -> bool) -> bool {
        let mut fields = hop.steps.iter().flat_map(StepTrace::rules).flat_map(|rule| &rule.fields);
        fields.any(|field| test(&field.field.to_ascii_lowercase()))
    }

    /// Why a sidecar refuses a connection that is not mTLS, or sees no identity on it.
    fn of_plaintext(&self, connection: &Connection) -> Vec<String> {
        let Some(mode) = connection.mtls.filter(|_| connection.proxy_tls.is_none()) else {
            return Vec::new();
        };
        let is_of_identity = |field: &str| {
            !field.contains("request")
                && ["principal", "namespace", "serviceaccount", "trustdomain"]
                    .iter()
                    .any(|word| field.contains(word))
        };
        let mut own = self.hops.iter().filter(|hop| hop.id == connection.workload);
        if mode != MtlsMode::Strict && !own.any(|hop| self.reads(hop, is_of_identity)) {
            return Vec::new();
        }
        let workload = &self.mesh[connection.workload];
        let mut causes = vec![self.of_mode(workload, connection.port, mode)];
        match (connection.sender, self.probe.from.workload.map(|id| &self.mesh[id])) {
            (Sender::Application, Some(caller)) if self.probe.from.identity.is_none() => {
                causes.push(format!(
                    "{} has no sidecar, because {}",
                    caller.short_name, caller.kind_reason
                ));
            }
            (Sender::Sidecar { knows_service: true }, _) => {
                causes.extend(self.of_destination_rule(workload, connection.port))
            }
            _ => {}
        }
        causes
    }

    fn of_mode(&self, workload: &Workload, port: u16, mode: MtlsMode) -> String {
        let place = format!("port {port} of {} is {mode}", workload.short_name);
        let setter = self.mesh.peer_authentications_of(workload).find_map(|peer| {
            let of_port = peer
                .port_spans
                .get(&port)
                .filter(|_| peer.ports.get(&port).is_some_and(Option::is_some));
            Some((peer, of_port.or(peer.mode.map(|_| &peer.meta.span))?))
        });
        match setter {
            Some((peer, span)) => {
                format!("{place}, by PeerAuthentication {} ({span})", peer.meta.id)
            }
            None => format!("{place}, because no PeerAuthentication sets its mode"),
        }
    }

    fn of_destination_rule(&self, workload: &Workload, port: u16) -> Option<String> {
        let scope = self.mesh.scope_of_caller(&self.probe.from, self.probe.call.address)?;
        let service = self.mesh.registry.service_of(workload.port_leading_to(port)?)?;
        let applied = scope.destination_rule(service)?;
        let meta = &applied.rule.meta;
        (applied.tls_on(service.port)?.mode == ClientTlsMode::Disable).then(|| {
            format!(
                "the caller's sidecar sends plaintext, by DestinationRule {} ({})",
                meta.id, meta.span
            )
        })
    }

    fn of_way(&self) -> Option<String> {
        let gateway =
            self.probe.via.as_ref().filter(|via| self.prediction.goes_around(via.workload))?;
        Some(format!(
            "the request never crosses {}: the caller's sidecar routes it by its Host, {}",
            gateway.name,
            quoted(&masked_host(&self.probe.host))
        ))
    }

    fn of_server_name(&self) -> Option<String> {
        let Some(Reason::Tls(TlsFailure::UnknownServerName(name))) = &self.prediction.reason else {
            return None;
        };
        let connection = self.prediction.connections.last()?;
        let port = self.mesh[connection.workload].port_leading_to(connection.port)?;
        let hosts =
            some_of(port.servers.iter().flat_map(|server| &server.hosts).map(|host| quoted(host)));
        let sent = if name.is_empty() {
            "no server name".into()
        } else {
            format!("the server name {}", quoted(name))
        };
        Some(format!("the handshake has {sent}, and the servers on that port have only {hosts}"))
    }

    /// Where the path that rules see is not the one that was sent, or is not the one that a stricter
    /// normalization would give them.
    fn of_normalization(&self) -> Option<String> {
        let (mode, sent) =
            (self.mesh.config.normalization, self.probe.path.split(['?', '#']).next()?);
        let under = |mode| normalize(sent, mode, self.predictor.behaviour);
        let shown = |path: &str| quoted(&self.mesh.credentials.masked_path(path));
        self.hops.iter().find(|hop| self.reads(hop, |field| field.ends_with("paths")))?;
        let (seen, strictest) = (under(mode)?, under(PathNormalization::DecodeAndMergeSlashes)?);
        let setting = format!("the mesh's `pathNormalization`, {mode},");
        if strictest != seen {
            return Some(format!(
                "{setting} gives rules {}, which a server may read as {}",
                shown(&seen),
                shown(&strictest)
            ));
        }
        (seen != sent).then(|| {
            format!("{setting} turns {} into {} before any rule sees it", shown(sent), shown(&seen))
        })
    }

    fn of_query(&self) -> Option<String> {
        let fields = self
            .hops
            .iter()
            .flat_map(|hop| &hop.steps)
            .flat_map(StepTrace::rules)
            .flat_map(|rule| &rule.fields);
        let mut on_paths = fields.filter(|field| matches!(&*field.field, "paths" | "notPaths"));
        let field = on_paths.find(|field| field.values.iter().any(|value| value.contains('?')))?;
        self.probe.path.contains('?').then(|| {
            format!("the query is dropped before `{}` is matched, so a value with `?` never matches ({})", field.field, field.location)
        })
    }

    /// The policies on the caller that look as if they were meant for this request.
    fn of_callers_policies(&self) -> impl Iterator<Item = String> {
        let caller = self
            .probe
            .from
            .workload
            .map(|id| &self.mesh[id])
            .filter(|_| self.prediction.answer.verdict == Verdict::Allow);
        let is_on_the_way = |policy: &AuthorizationPolicy| {
            self.hops
                .iter()
                .flat_map(|hop| &self.mesh[hop.id].policies)
                .any(|other| other.meta.id == policy.meta.id)
        };
        caller.into_iter().flat_map(move |caller| {
            let meant = caller.policies.iter().filter(move |policy| !is_on_the_way(policy) && self.seems_meant(caller, policy));
            meant.map(|policy| {
                format!("{} ({}) selects the caller, and a policy guards only what comes in to its workload", policy.meta.id, policy.meta.span)
            })
        })
    }

    /// Whether it names the hosts of others than its own workload, or would deny the request where
    /// it arrives.
    fn seems_meant(&self, caller: &Workload, policy: &AuthorizationPolicy) -> bool {
        let on_hosts = policy
            .rules
            .iter()
            .flat_map(|rule| rule.constraints())
            .filter(|constraint| constraint.attribute == Attribute::Host);
        let mut hosts =
            on_hosts.flat_map(|constraint| constraint.values.iter().chain(&constraint.not_values));
        let is_own = |host: &str| {
            caller.ports.iter().any(|port| {
                port.named_by(host).is_some() || StringMatch::new(host).matches(&port.host)
            })
        };
        let would_deny = |rule: Rule| {
            !rule.to.is_empty()
                && self.prediction.hops.last().is_some_and(|hop| {
                    hop.attributes.http.is_some() && rule.matches(&hop.attributes)
                })
        };
        hosts.any(|host| !is_own(host))
            || policy.action == Action::Deny && Rule::all(policy, &self.mesh.config).any(would_deny)
    }
}
