//! Requests that try what routes match, and that watch what the application gets.

use serde_json::{Map, Value, json};

use super::{PARAMETERS, RouteGenerator};
use crate::commands::fuzz::callable::{name, served_host};
use crate::commands::fuzz::names::METHODS;
use crate::commands::fuzz::near_misses::odd_path;
use crate::mesh::WorkloadKind;

const WATCHED: [&str; 5] =
    ["authorization", "x-envoy-original-host", "x-envoy-original-path", "x-role", "x-user"];

impl RouteGenerator<'_> {
    /// One for each gateway port, and one for each seed request's Service.
    pub fn matrices(&mut self, has_jwt: bool) -> Vec<Value> {
        let mut matrices = Vec::new();
        for &via in &self.callable.gateways {
            let host = served_host(via, self.rng).unwrap_or_else(|| self.seed().host.clone());
            let from = if self.rng.chance(75) {
                "unmeshed"
            } else {
                &self.rng.pick(&self.callable.callers).short_name
            };
            let mut matrix = json!({"from": from, "via": name(via), "sni": host});
            let target = Some(self.backend()).filter(|(to, _)| to.kind != WorkloadKind::Gateway);
            if let Some(target) = target.filter(|_| self.rng.chance(30)) {
                matrix["to"] = name(target).into();
            }
            if via.1.servers.iter().any(|server| server.reads_http) {
                matrix["host"] = host.into();
                self.vary(&mut matrix, has_jwt);
            }
            matrices.push(matrix);
        }
        for seed in self.seeds.iter().filter(|seed| seed.target.0.kind != WorkloadKind::Gateway) {
            let from = &self.rng.pick(&self.callable.callers).short_name;
            let mut matrix = json!({"from": from, "to": name(seed.target)});
            self.vary(&mut matrix, has_jwt);
            matrices.push(matrix);
        }
        matrices
    }

    fn vary(&mut self, matrix: &mut Value, has_jwt: bool) {
        let mut paths = Vec::new();
        for _ in 0..5 {
            let (seed, start) = (self.seed(), self.path());
            let path = match self.rng.between(0, 9) {
                0 => odd_path(&seed.segments, self.rng),
                1 => format!("{}?{}", seed.path(), self.rng.pick(PARAMETERS)),
                2 => seed.path().to_uppercase(),
                3 => start,
                4 | 5 => start + self.rng.pick(&["/", "x", "../admin", "/admin", "?v=1"]),
                _ => seed.path(),
            };
            paths.extend((!paths.contains(&path)).then_some(path));
        }
        let (name, value) = self.header();
        matrix["path"] = paths.into();
        matrix["headers"] = json!([{}, {name: value}]);
        matrix["method"] = self.rng.pick(METHODS).into();
        if self.rng.chance(12) {
            matrix["method"] = "OPTIONS".into();
            matrix["headers"][0] =
                json!({"origin": "https://example.test", "access-control-request-method": "GET"});
        }
        let options = [
            (if has_jwt { 70 } else { 0 }, "token", json!("t0")),
            (25, "protocol", json!(self.rng.pick(&["http2", "grpc"]))),
            (40, "authorizer", json!("edits")),
        ];
        *matrix = self.rng.with_some(matrix.take(), options);
        // No Envoy is expected to meet this. It only has the run compare what arrives.
        let headers = Map::from_iter(WATCHED.map(|name| (name.into(), json!({"present": true}))));
        matrix["except"] = json!({"envoy": "<1.0.0", "expect": {"received": {"headers": headers}}});
    }
}
