//! Turns the request flags of `explain` into a case with one probe.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::check::{PreparedCase, branches};
use crate::input::case::{Matrix, RequestKeys};
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, Diagnostics, Span, Spanned, quoted};
use crate::model::{
    Assumption, Authorizer, AuthorizerReply, BUILT_IN_REPLIES, Note, Probe, Text, Token,
    TokenState, some_of,
};
use crate::plan::{self, Plan, PlannedProbe};

/// The name of a token that is made of `--claim`s alone.
const OWN_TOKEN: &str = "claims";

/// Likewise for an authorizer's reply.
const OWN_REPLY: &str = "flags";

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

/// What the authorizer answers, as the command line states it.
#[derive(Default)]
pub(crate) struct AuthorizerFlags {
    /// A built-in reply, or one of `stated`.
    pub name: Option<Spanned<Text>>,
    /// The replies that the input defines.
    pub stated: Vec<AuthorizerReply>,
    pub headers: Vec<(Text, Text)>,
    /// Of the token that it returns.
    pub claims: Vec<Claim>,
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
    pub authorizer: AuthorizerFlags,
    /// Part of the name of the one branch to take.
    pub branch: Option<String>,
    pub span: Span,
}

impl RequestFlags {
    /// The case that sends this request, and nothing else, into `mesh`.
    pub fn prepare(&self, mesh: Mesh) -> Result<Arc<PreparedCase>, Diagnostics> {
        let (mut keys, mut tokens, mut notes) =
            (self.keys.clone(), self.tokens.clone(), Vec::new());
        let probe = self.plan(&mesh, keys.clone(), tokens.clone())?.probes.remove(0).probe;
        if !self.claims.is_empty() || self.token_state.is_some() {
            let mut token = with_claims(
                &mesh,
                &probe,
                probe.token.as_deref(),
                (&self.claims, "--claim"),
                &mut notes,
            )?;
            token.state = self.token_state.unwrap_or(token.state);
            keys.token = vec![Spanned { value: token.name.clone(), span: self.span.clone() }];
            tokens = vec![Arc::new(token)];
        }
        keys.authorizer.extend(self.authorizer.reply(&mesh, &probe, &mut notes)?);
        let mut plan = self.plan(&mesh, keys, tokens)?;
        plan.notes.extend(notes);
        branches::split(&mesh, &mut plan).map_err(|error| vec![error])?;
        if let Some(wanted) = &self.branch {
            let names: Vec<_> = plan.probes.iter().filter_map(PlannedProbe::branch_name).collect();
            let exact = names.iter().position(|name| name == wanted);
            let Some(position) =
                exact.or_else(|| names.iter().position(|name| name.contains(wanted)))
            else {
                let help = if names.is_empty() {
                    "it can go only one way".into()
                } else {
                    format!("its branches are {}", some_of(names))
                };
                return Err(vec![
                    Diagnostic::new(format!("the request has no branch {}", quoted(wanted)))
                        .help(help),
                ]);
            };
            (plan.probes, plan.matrices[0].probes) =
                (vec![plan.probes.swap_remove(position)], 0..1);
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
        let matrix = Matrix { keys, expect: None, except: Vec::new(), span: self.span.clone() };
        let plan = plan::expand_matrices(mesh, &tokens, &[matrix], plan::Room::default())?;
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
}

impl AuthorizerFlags {
    /// The named reply with the headers and claims added. `None` if no flag says anything.
    fn reply(
        &self,
        mesh: &Mesh,
        probe: &Probe,
        notes: &mut Vec<Note>,
    ) -> Result<Option<AuthorizerReply>, Diagnostics> {
        let all = || BUILT_IN_REPLIES.iter().chain(&self.stated);
        let find =
            |name: &Spanned<Text>| {
                all().find(|reply| reply.name() == &*name.value).ok_or_else(|| {
                    let error =
                        Diagnostic::at(&name.span, format!("unknown authorizer {}", quoted(name)));
                    vec![error.help(format!(
                        "write one of {}",
                        some_of(all().map(AuthorizerReply::name))
                    ))]
                })
            };
        let named = self.name.as_ref().map(find).transpose()?;
        if self.headers.is_empty() && self.claims.is_empty() {
            return Ok(named.cloned());
        }
        let mut reply = match named.unwrap_or(&AuthorizerReply::Allow) {
            AuthorizerReply::Stated(stated) => Authorizer::clone(stated),
            other => {
                let silent = || {
                    vec![Diagnostic::new(
                        "an authorizer that is down returns no header and no token",
                    )]
                };
                Authorizer {
                    name: OWN_REPLY.into(),
                    status: other.status().ok_or_else(silent)?,
                    headers: Vec::new(),
                    token: None,
                }
            }
        };
        if !self.claims.is_empty() {
            reply.token = Some(
                with_claims(
                    mesh,
                    probe,
                    reply.token.as_deref(),
                    (&self.claims, "--authorizer-claim"),
                    notes,
                )?
                .into(),
            );
        }
        for (name, value) in &self.headers {
            reply.headers.retain(|(other, _)| other != name);
            reply.headers.push((name.clone(), value.clone()));
        }
        Ok(Some(AuthorizerReply::Stated(reply.into())))
    }
}

/// A token with the claims of a `flag` added. A new one gets the issuer of the probe's workloads if
/// they have only one, with a note.
fn with_claims(
    mesh: &Mesh,
    probe: &Probe,
    base: Option<&Token>,
    (claims, flag): (&[Claim], &str),
    notes: &mut Vec<Note>,
) -> Result<Token, Diagnostics> {
    let blank =
        || Token { name: Text::from(OWN_TOKEN), claims: Map::new(), state: TokenState::Valid };
    let mut token = base.cloned().unwrap_or_else(blank);
    token.claims.extend(payload_of(claims));
    if base.is_some() || token.claims.contains_key("iss") {
        return Ok(token);
    }
    let rules = mesh.on_the_way(probe.via.as_ref(), &probe.to).flat_map(|hop| &hop.jwt_rules);
    let issuers: BTreeSet<_> = rules.map(|rule| rule.issuer.as_str()).collect();
    match Vec::from_iter(issuers)[..] {
        [] | [""] => {}
        [issuer] => {
            token.claims.insert("iss".into(), issuer.into());
            notes.push(Note::new(Assumption::TokenIssuer(issuer.into())));
            notes.dedup();
        }
        [first, ..] => {
            let error =
                Diagnostic::new("the token has no issuer, and the workload accepts several");
            return Err(vec![error.help(format!("add one, such as `{flag} iss={first}`"))]);
        }
    }
    Ok(token)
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
