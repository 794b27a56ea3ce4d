//! The names of an RBAC filter's `policies`, which [`crate::model::RuleRef::from_rbac_policy`]
//! parses. See `policyName` in istio/pilot/pkg/security/authz/builder/builder.go.

use crate::input::objects::ObjectMeta;

const CUSTOM_PREFIX: &str = "istio-ext-authz-";
/// The suffix of the names in the DENY filter that replaces an unusable CUSTOM provider.
pub(super) const BAD_CUSTOM_SUFFIX: &str = "-deny-due-to-bad-CUSTOM-action";

/// What the names of a provider's CUSTOM rules start with.
pub(super) fn provider_prefix(provider: &str) -> String {
    format!("{CUSTOM_PREFIX}{provider}")
}

pub(super) fn rbac_policy_name(policy: &ObjectMeta, index: usize) -> String {
    format!("ns[{}]-policy[{}]-rule[{index}]", policy.namespace, policy.name)
}
