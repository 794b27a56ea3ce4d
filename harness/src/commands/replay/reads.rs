//! Which parts of a logged request the mesh can tell apart.

use crate::input::load::Input;
use crate::input::objects::{Attribute, Object};
use crate::mesh::Mesh;

/// Which of the parts of a request that vary the most some rule or route reads.
pub(super) struct Reads {
    pub addresses: bool,
    pub user_agent: bool,
    /// The values of the rules on `:path`, which has the query in it.
    path_values: Vec<String>,
    /// The text of the routes, if one matches a parameter.
    routes: Option<String>,
}

impl Reads {
    pub fn of(input: &Input, mesh: &Mesh) -> Self {
        let constraints = || {
            mesh.policies
                .iter()
                .flat_map(|policy| &policy.rules)
                .flat_map(|rule| rule.constraints())
        };
        let on_header = |name: &'static str| {
            constraints().filter(move |constraint| {
                matches!(&constraint.attribute, Attribute::Header(own) if own.eq_ignore_ascii_case(name))
            })
        };
        let header = |name| on_header(name).next().is_some();
        let path_values =
            on_header(":path").flat_map(|on_path| on_path.values.iter().chain(&on_path.not_values));
        let steers = |object: &&Object| {
            ["VirtualService", "Route", "NetworkPolicy"]
                .iter()
                .any(|end| object.kind.ends_with(end))
        };
        let specs = input
            .objects
            .iter()
            .map(|object| &**object)
            .filter(steers)
            .map(|object| object.json()["spec"].to_string().to_lowercase());
        let specs: String = specs.collect();
        Self {
            addresses: constraints().any(|constraint| {
                matches!(constraint.attribute, Attribute::SourceIp | Attribute::RemoteIp)
            }) || header("x-forwarded-for")
                || specs.contains("ipblock")
                || specs.contains("x-forwarded-for"),
            user_agent: header("user-agent") || specs.contains("user-agent"),
            path_values: path_values.map(|value| value.to_string()).collect(),
            routes: specs.contains("queryparams").then_some(specs),
        }
    }

    /// Without the parameters that nothing reads, since any of those may be a secret.
    pub fn of_query(&self, query: &str) -> Option<String> {
        if !self.path_values.is_empty() {
            return Some(query.into());
        }
        let named: Vec<_> = query.split('&').filter(|pair| self.is_routed_by(pair)).collect();
        (!named.is_empty()).then(|| named.join("&"))
    }

    /// Whether the input has this `NAME=VALUE` in a rule, or routes by its name.
    pub fn names(&self, pair: &str) -> bool {
        self.is_routed_by(pair) || self.path_values.iter().any(|value| value.contains(pair))
    }

    fn is_routed_by(&self, pair: &str) -> bool {
        let name = pair.split('=').next().unwrap_or_default().to_lowercase();
        let has = |routes: &String| name.contains('%') || routes.contains(&format!("\"{name}\""));
        self.routes.as_ref().is_some_and(has)
    }
}
