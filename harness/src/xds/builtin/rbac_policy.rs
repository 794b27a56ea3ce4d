//! The names of RBAC entries, written and read back.

use crate::input::objects::ObjectMeta;
use crate::model::RuleRef;

const CUSTOM_PREFIX: &str = "istio-ext-authz-";
/// Ends the entries of the filter that stands in for an unusable CUSTOM provider.
pub(super) const BAD_CUSTOM_SUFFIX: &str = "-deny-due-to-bad-CUSTOM-action";

/// What the entries of a provider's CUSTOM rules start with.
pub(super) fn provider_prefix(provider: &str) -> String {
    format!("{CUSTOM_PREFIX}{provider}")
}

pub(super) fn entry_name(policy: &ObjectMeta, index: usize) -> String {
    format!("ns[{}]-policy[{}]-rule[{index}]", policy.namespace, policy.name)
}

/// The rule that an RBAC entry was made from, if istiod could have written its name.
pub(crate) fn entry_rule(name: &str) -> Option<RuleRef> {
    let rest = match name.strip_prefix(CUSTOM_PREFIX) {
        Some(custom) => {
            let custom = custom.strip_suffix(BAD_CUSTOM_SUFFIX).unwrap_or(custom);
            // Before 1.30 no provider name stood between the prefix and the namespace.
            custom.rsplit_once("-ns[").map(|(_, rest)| rest).or(custom.strip_prefix("ns["))?
        }
        None => name.strip_prefix("ns[")?,
    };
    let (namespace, rest) = rest.split_once("]-policy[")?;
    let (policy, digits) = rest.strip_suffix(']')?.rsplit_once("]-rule[")?;
    let index = digits.parse().ok().filter(|index: &usize| index.to_string() == digits)?;
    Some(RuleRef { policy: format!("{namespace}/{policy}").into(), index })
}
