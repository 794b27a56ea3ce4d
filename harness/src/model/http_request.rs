//! The HTTP request that a probe puts on the wire.

use super::{JwtLocation, Probe, Protocol, Text};

/// A request as it is sent, and as each proxy then rewrites it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HttpRequest {
    pub method: Text,
    /// With its query.
    pub path: Text,
    pub host: Text,
    pub headers: Vec<(Text, Text)>,
}

impl HttpRequest {
    /// The probe's request, with `token` as the text of its token.
    pub fn of(probe: &Probe, token: Option<&str>) -> Self {
        let mut request = Self {
            method: probe.method.clone(),
            path: probe.path.clone(),
            host: probe.host.clone(),
            headers: probe.headers.to_vec(),
        };
        if probe.protocol == Protocol::Grpc {
            request.add_if_absent("content-type", "application/grpc");
            request.add_if_absent("te", "trailers");
        }
        match probe.call.jwt_location.as_ref().zip(token) {
            None => {}
            Some((JwtLocation::Header { name, prefix }, token)) => {
                request.add(name, &format!("{prefix}{token}"));
            }
            Some((JwtLocation::Cookie(name), token)) => {
                request.add("cookie", &format!("{name}={token}"));
            }
            Some((JwtLocation::Param(name), token)) => {
                let end = probe.path.find('#').unwrap_or(probe.path.len());
                let (target, fragment) = probe.path.split_at(end);
                let joint = if target.contains('?') { '&' } else { '?' };
                request.path = format!("{target}{joint}{name}={token}{fragment}").into();
            }
        }
        request
    }

    /// Every value of a header, in order.
    pub fn values<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.headers.iter().filter(move |(key, _)| &**key == name).map(|(_, value)| &**value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.values(name).next().is_some()
    }

    pub fn add(&mut self, name: &str, value: &str) {
        self.headers.push((name.into(), value.into()));
    }

    pub fn add_if_absent(&mut self, name: &str, value: &str) {
        if !self.has(name) {
            self.add(name, value);
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.headers.retain(|(key, _)| &**key != name);
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.remove(name);
        self.add(name, value);
    }
}
