//! The keys of the case that come before its requests.

use serde_json::{Value, json};

use crate::input::case::WorkloadSpec;
use crate::input::yaml::emit;
use crate::model::{Token, TokenState};

#[derive(Default)]
pub(super) struct CaseHeader {
    pub namespace: Option<String>,
    pub include: Vec<String>,
    pub ignore: Vec<String>,
    /// A case cannot name a mesh config file, so it holds the settings themselves.
    pub mesh: Option<Vec<(&'static str, Value)>>,
    pub implied: Vec<WorkloadSpec>,
}

impl CaseHeader {
    /// `also` is one more entry of `include`.
    pub fn render(&self, also: Option<&str>) -> String {
        let mut lines = vec!["description: Requests on both sides of every rule.".to_owned()];
        lines
            .extend(self.namespace.iter().map(|name| format!("namespace: {}", emit::scalar(name))));
        let include: Vec<_> = self.include.iter().map(String::as_str).chain(also).collect();
        match include[..] {
            [] => {}
            [only] => lines.push(format!("include: {}", emit::scalar(only))),
            _ => lines.push(format!("include: {}", emit::flow(&json!(include)))),
        }
        if !self.ignore.is_empty() {
            lines.push(format!("ignore: {}", emit::flow(&json!(self.ignore))));
        }
        if let Some(settings) = &self.mesh {
            lines.push("mesh:".into());
            lines.extend(
                settings.iter().map(|(key, value)| format!("  {key}: {}", emit::flow(value))),
            );
        }
        if !self.implied.is_empty() {
            lines
                .push("# The manifests have no workloads, so each selector stands for one.".into());
            lines.push("workloads:".into());
            lines.extend(self.implied.iter().map(workload));
        }
        lines.join("\n") + "\n"
    }
}

fn workload(spec: &WorkloadSpec) -> String {
    let ports = spec.ports.iter().flatten().map(|port| (port.number, port.protocol.to_string()));
    let fields = [("labels", emit::flow(&json!(spec.labels))), ("ports", emit::map(ports))];
    let kind = spec.kind.map(|kind| ("kind", kind.to_string()));
    format!("  {}: {}", emit::scalar(&spec.key), emit::map(kind.into_iter().chain(fields)))
}

pub(super) fn token(token: &Token) -> String {
    let claims = ("claims", emit::flow(&token.claims.clone().into()));
    let state = (token.state != TokenState::Valid).then(|| ("state", token.state.to_string()));
    format!("  {}: {}", token.name, emit::map([claims].into_iter().chain(state)))
}
