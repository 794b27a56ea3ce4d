//! Turns the request flags of `explain` into a case with one probe.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::check::PreparedCase;
use crate::input::case::{Case, Matrix, RequestKeys};
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, Diagnostics, Span, Spanned};
use crate::model::{Assumption, Note, Text, Token, TokenState};
use crate::plan::{self, Plan};

/// The name of a token that is made of `--claim`s alone.
const OWN_TOKEN: &str = "claims";

/// One claim of a token: `NAME=TEXT` or `NAME:=JSON`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Claim(String, Value);

impl std::str::FromStr for Claim {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once('=').unwrap_or_default();
        let (name, value) = match name.strip_suffix(':') {
            Some(name) => {
                (name, serde_json::from_str(value).map_err(|error| format!("not JSON: {error}"))?)
            }
            None => (name, value.into()),
        };
        match name {
            "" => Err("write a claim as `NAME=TEXT` or `NAME:=JSON`".into()),
            "exp" | "nbf" => {
                Err("`exp` and `nbf` cannot be set; use `--token-state` for an expired token"
                    .into())
            }
            _ => Ok(Self(name.into(), value)),
        }
    }
}

/// A request as the command line states it.
pub(crate) struct RequestFlags {
    /// At most one value each.
    pub keys: RequestKeys,
    /// Added to the claims of the token that `keys` names, if it names one.
    pub claims: Vec<Claim>,
    pub token_state: Option<TokenState>,
    /// The tokens that the input defines.
    pub tokens: Vec<Arc<Token>>,
    pub span: Span,
}

impl RequestFlags {
    /// The case that sends this request, and nothing else, into `mesh`.
    pub fn prepare(&self, mesh: Mesh) -> Result<Arc<PreparedCase>, Diagnostics> {
        let mut plan = self.plan(&mesh, self.keys.clone(), self.tokens.clone())?;
        if !self.claims.is_empty() || self.token_state.is_some() {
            let (token, assumption) = self.token(&mesh, &plan).map_err(|error| vec![error])?;
            let name = Spanned { value: token.name.clone(), span: self.span.clone() };
            let keys = RequestKeys { token: vec![name], ..self.keys.clone() };
            plan = self.plan(&mesh, keys, vec![Arc::new(token)])?;
            plan.notes.extend(assumption);
        }
        let (name, path) = ("explain".into(), PathBuf::new());
        Ok(Arc::new(PreparedCase { name, description: None, path, mesh, plan }))
    }

    fn plan(
        &self,
        mesh: &Mesh,
        keys: RequestKeys,
        tokens: Vec<Arc<Token>>,
    ) -> Result<Plan, Diagnostics> {
        let span = self.span.clone();
        let matrix = Matrix { keys, expect: None, except: Vec::new(), span: span.clone() };
        let case = Case {
            description: None,
            workloads: Vec::new(),
            tokens,
            requests: vec![matrix],
            stats: Vec::new(),
            span,
        };
        let plan = plan::expand(mesh, &case)?;
        if plan.probes.len() == 1 {
            return Ok(plan);
        }
        let message = format!(
            "these flags describe {} requests, but `explain` takes only one",
            plan.probes.len()
        );
        let help = "name one caller and one port; `meshverdict run` sends a whole matrix";
        Err(vec![Diagnostic::at(&self.span, message).help(help)])
    }

    /// The token to send, and what was assumed about it.
    fn token(&self, mesh: &Mesh, plan: &Plan) -> Result<(Token, Option<Note>), Diagnostic> {
        let probe = &plan.probes[0].probe;
        let blank =
            || Token { name: Text::from(OWN_TOKEN), claims: Map::new(), state: TokenState::Valid };
        let mut token = probe.token.as_deref().cloned().unwrap_or_else(blank);
        token.state = self.token_state.unwrap_or(token.state);
        token.claims.extend(payload_of(&self.claims));
        if probe.token.is_some() || token.claims.contains_key("iss") {
            return Ok((token, None));
        }
        let rules =
            probe.via.iter().chain([&probe.to]).flat_map(|target| &mesh[target.workload].jwt_rules);
        let issuers: BTreeSet<_> = rules.map(|rule| rule.issuer.as_str()).collect();
        match Vec::from_iter(issuers)[..] {
            [] | [""] => Ok((token, None)),
            [issuer] => {
                token.claims.insert("iss".into(), issuer.into());
                Ok((token, Some(Note::new(Assumption::TokenIssuer(issuer.into())))))
            }
            [first, ..] => {
                Err(Diagnostic::new("the token has no issuer, and the workload accepts several")
                    .help(format!("add one, such as `--claim iss={first}`")))
            }
        }
    }
}

/// A name that is given more than once makes a list.
fn payload_of(claims: &[Claim]) -> Map<String, Value> {
    let entry = |Claim(name, only): &Claim| {
        let all: Vec<_> =
            claims.iter().filter(|claim| claim.0 == *name).map(|claim| claim.1.clone()).collect();
        (name.clone(), if all.len() > 1 { all.into() } else { only.clone() })
    };
    claims.iter().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case::digits_stay_text(&["sub=12"], json!({"sub": "12"}))]
    #[case::typed(&["mfa:=true"], json!({"mfa": true}))]
    #[case::list_of_one(&[r#"groups:=["a"]"#], json!({"groups": ["a"]}))]
    #[case::repeated(&["groups=a", "groups=b"], json!({"groups": ["a", "b"]}))]
    #[case::url_as_name(&["https://x.test/role=a=b"], json!({"https://x.test/role": "a=b"}))]
    fn reads_claims(#[case] flags: &[&str], #[case] payload: Value) {
        let claims: Vec<Claim> = flags.iter().map(|flag| flag.parse().unwrap()).collect();
        assert_eq!(Value::from(payload_of(&claims)), payload);
    }

    #[rstest]
    #[case::no_value("sub")]
    #[case::no_name("=a")]
    #[case::bad_json("groups:=[a]")]
    #[case::lifetime("exp=1")]
    fn refuses_claims(#[case] flag: &str) {
        assert!(flag.parse::<Claim>().is_err());
    }
}
