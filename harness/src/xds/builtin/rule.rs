//! One rule of an AuthorizationPolicy as one policy of an RBAC filter. The functions that the
//! comments name are in istio/pilot/pkg/security/authz/model/model.go.

use serde_json::{Value, json};

use super::trust_domain::TrustDomains;
use super::{ListenerProtocol, field, matcher};
use crate::input::objects::{Action, Attribute, AuthorizationPolicy, Clause, Constraint, Rule};
use crate::model::source::Spanned;

/// The two halves of an RBAC policy, whose combinators differ only in name.
#[derive(Clone, Copy, PartialEq)]
enum PermissionOrPrincipal {
    Permission,
    Principal,
}

impl PermissionOrPrincipal {
    fn of(attribute: &Attribute) -> Self {
        use Attribute::*;
        match attribute {
            Host | Method | Path | Port | DestinationIp | Sni | Experimental { .. } => {
                Self::Permission
            }
            Principal | RequestPrincipal | ServiceAccount | TrustDomain | Namespace | RemoteIp
            | SourceIp | Header(_) | Audiences | Presenter | Claim(_) => Self::Principal,
            // They yield no matcher, so either side will do.
            Malformed | Unknown => Self::Principal,
        }
    }

    fn all(self, mut matchers: Vec<Value>) -> Value {
        if matchers.is_empty() {
            matchers.push(field("any", true));
        }
        match self {
            Self::Permission => field("andRules", field("rules", matchers)),
            Self::Principal => field("andIds", field("ids", matchers)),
        }
    }

    fn any(self, matchers: Vec<Value>) -> Value {
        match self {
            Self::Permission => field("orRules", field("rules", matchers)),
            Self::Principal => field("orIds", field("ids", matchers)),
        }
    }

    fn not(self, matcher: Value) -> Value {
        match self {
            Self::Permission => field("notRule", matcher),
            Self::Principal => field("notId", matcher),
        }
    }
}

/// Whether a `when` condition joins a rule's `to` entries, and not its `from` entries.
pub(in crate::xds) fn is_permission(attribute: &Attribute) -> bool {
    PermissionOrPrincipal::of(attribute) == PermissionOrPrincipal::Permission
}

/// The RBAC policy that istiod makes for an AuthorizationPolicy without rules. It matches nothing.
pub(super) fn never() -> Value {
    json!({"permissions": [{"notRule": {"any": true}}], "principals": [{"notId": {"any": true}}]})
}

/// istiod leaves the whole rule out.
struct Dropped;

/// Translates the rules of one policy.
pub(super) struct Translator<'a> {
    pub policy: &'a AuthorizationPolicy,
    pub chain_protocol: ListenerProtocol,
    pub trust_domains: &'a TrustDomains<'a>,
}

impl Translator<'_> {
    /// The rule as an RBAC policy, or `None` if istiod drops the rule.
    pub fn rbac_policy(&self, rule: &Rule) -> Option<Value> {
        let mut rbac_policy = field(
            "permissions",
            self.alternatives(PermissionOrPrincipal::Permission, &rule.to, rule).ok()?,
        );
        rbac_policy["principals"] =
            self.alternatives(PermissionOrPrincipal::Principal, &rule.from, rule).ok()?.into();
        Some(rbac_policy)
    }

    /// One alternative for each `from` or `to` clause, each ending in the `when` conditions that
    /// belong to this half. See `New`.
    fn alternatives(
        &self,
        half: PermissionOrPrincipal,
        clauses: &[Clause],
        rule: &Rule,
    ) -> Result<Vec<Value>, Dropped> {
        // The clauses share their `when` conditions, and istiod expands trust domain aliases in
        // place for each clause, so those conditions are expanded repeatedly. See
        // `MigrateTrustDomain`.
        let when = rule
            .when
            .iter()
            .filter(|condition| PermissionOrPrincipal::of(&condition.attribute) == half);
        let shared = self.conjuncts(half, when, clauses.len())?;
        if clauses.is_empty() {
            return Ok(vec![half.all(shared)]);
        }
        let alternative = |clause: &Clause| {
            let mut matchers = self.conjuncts(half, clause.constraints.iter(), 1)?;
            matchers.extend_from_slice(&shared);
            Ok(half.all(matchers))
        };
        clauses.iter().map(alternative).collect()
    }

    fn conjuncts<'c>(
        &self,
        half: PermissionOrPrincipal,
        constraints: impl Iterator<Item = &'c Constraint>,
        alias_rounds: usize,
    ) -> Result<Vec<Value>, Dropped> {
        let mut matchers = Vec::new();
        for Constraint { attribute, values, not_values, .. } in constraints {
            if *attribute == Attribute::Unknown {
                // An unknown `when` key makes istiod drop the rule whatever the action, so a DENY
                // rule fails open. See `New`.
                return Err(Dropped);
            }
            matchers.extend(self.any_of(attribute, values, alias_rounds)?);
            matchers.extend(
                self.any_of(attribute, not_values, alias_rounds)?.map(|matcher| half.not(matcher)),
            );
        }
        Ok(matchers)
    }

    /// Matches when one of `values` does. Absent when none of them is left.
    fn any_of(
        &self,
        attribute: &Attribute,
        values: &[Spanned<String>],
        alias_rounds: usize,
    ) -> Result<Option<Value>, Dropped> {
        if values.is_empty() {
            return Ok(None);
        }
        if self.chain_protocol == ListenerProtocol::Tcp && needs_http(attribute) {
            return self.unusable();
        }
        let values: Vec<&str> = values.iter().map(|value| value.as_str()).collect();
        let each =
            |matcher: &dyn Fn(&str) -> Value| values.iter().map(|value| matcher(value)).collect();
        let blocks = |name| self.usable(&values, |value| Some(field(name, matcher::cidr(value)?)));
        let matchers: Vec<Value> = match attribute {
            Attribute::Principal => {
                let principals = self.trust_domains.principals(&values, alias_rounds);
                principals.iter().map(|value| matcher::principal(value)).collect()
            }
            Attribute::TrustDomain => {
                self.trust_domains.domains(&values).into_iter().map(matcher::trust_domain).collect()
            }
            Attribute::Namespace => each(&matcher::namespace),
            Attribute::ServiceAccount => {
                each(&|value| matcher::service_account(value, &self.policy.meta.namespace))
            }
            Attribute::SourceIp => blocks("directRemoteIp")?,
            Attribute::RemoteIp => blocks("remoteIp")?,
            Attribute::DestinationIp => blocks("destinationIp")?,
            Attribute::Port => self.usable(&values, matcher::port)?,
            Attribute::Host => {
                each(&|value| matcher::header(":authority", value, matcher::string_ignoring_case))
            }
            Attribute::Method => each(&|value| matcher::header(":method", value, matcher::string)),
            Attribute::Header(name) => each(&|value| matcher::header(name, value, matcher::string)),
            Attribute::Path => each(&matcher::path),
            Attribute::Sni => each(&|value| field("requestedServerName", matcher::string(value))),
            Attribute::RequestPrincipal => {
                let mut pairs: Vec<Value> = each(&|value| {
                    PermissionOrPrincipal::Principal.all(matcher::request_principal(value).into())
                });
                if pairs.len() == 1 {
                    return Ok(pairs.pop());
                }
                pairs
            }
            Attribute::Audiences => return Ok(Some(matcher::claim(&["aud"], &values))),
            Attribute::Presenter => return Ok(Some(matcher::claim(&["azp"], &values))),
            Attribute::Claim(keys) => return Ok(Some(matcher::claim(keys, &values))),
            Attribute::Experimental { filter, key } => {
                return Ok(Some(matcher::experimental(filter, key, &values)));
            }
            Attribute::Malformed | Attribute::Unknown => return self.unusable(),
        };
        Ok((!matchers.is_empty()).then(|| PermissionOrPrincipal::of(attribute).any(matchers)))
    }

    /// The matchers of the values that `matcher` can read.
    fn usable(
        &self,
        values: &[&str],
        matcher: impl Fn(&str) -> Option<Value>,
    ) -> Result<Vec<Value>, Dropped> {
        let read = |value: &&str| matcher(value).map(Ok).or_else(|| self.unusable().transpose());
        values.iter().filter_map(read).collect()
    }

    /// If any value of an ALLOW rule cannot be translated, istiod drops the whole rule. Other
    /// actions lose only that part. See `checkError`.
    fn unusable(&self) -> Result<Option<Value>, Dropped> {
        match self.policy.action {
            Action::Allow => Err(Dropped),
            Action::Custom | Action::Audit | Action::Deny => Ok(None),
        }
    }
}

fn needs_http(attribute: &Attribute) -> bool {
    use Attribute::*;
    matches!(
        attribute,
        Host | Method | Path | Header(_) | RequestPrincipal | Audiences | Presenter | Claim(_)
    )
}
