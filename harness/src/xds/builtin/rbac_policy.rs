//! The names of an RBAC filter's `policies`. `RuleRef::from_rbac_policy` reads them back.

use crate::input::objects::ObjectMeta;

const CUSTOM_PREFIX: &str = "istio-ext-authz-";
/// Ends the names in the filter that stands in for an unusable CUSTOM provider.
pub(super) const BAD_CUSTOM_SUFFIX: &str = "-deny-due-to-bad-CUSTOM-action";

/// What the names of a provider's CUSTOM rules start with.
pub(super) fn provider_prefix(provider: &str) -> String {
    format!("{CUSTOM_PREFIX}{provider}")
}

pub(super) fn rbac_policy_name(policy: &ObjectMeta, index: usize) -> String {
    format!("ns[{}]-policy[{}]-rule[{index}]", policy.namespace, policy.name)
}
