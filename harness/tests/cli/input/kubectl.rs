//! What kubectl would reject or read differently is refused, and what it reads is read.
//! The rows on YAML syntax were checked with kubectl 1.32.

use rstest::rstest;

use super::{assert_refused, column, object, policy, predict, report};

const CASE: &str = "workloads: {web: }\nrequests: [{from: a/b, to: web, path: /a?b}]\n";
const HEAD: &str =
    "apiVersion: security.istio.io/v1\nkind: AuthorizationPolicy\nmetadata: {name: stop}\n";
const DENY: &str = "spec: {action: DENY, rules: [{}]}\n";

fn block(spec: &str) -> String {
    format!("---\n{HEAD}spec:\n{spec}\n")
}

fn deny_unless(source: &str) -> String {
    policy("stop", &format!("action: DENY, rules: [{{from: [{{source: {{{source}}}}}]}}]"))
}

#[rstest]
#[case::late_merge(
    block("  action: DENY\n  »<<: {action: ALLOW, rules: [{}]}"),
    "kustomize the earlier"
)]
#[case::second_merge(
    block("  <<: {action: DENY, rules: [{}]}\n  »<<: {action: ALLOW}"),
    "`<<` brings"
)]
#[case::late_merge_in_a_list(
    "---\nkind: List\nitems:\n- {apiVersion: v1, kind: Namespace, metadata: {name: a, »<<: {name: b}}}",
    "`<<` brings"
)]
#[case::after_end_marker(format!("...\n»{HEAD}{DENY}"), "drops what follows `...`")]
#[case::after_separator(
    "»--- {apiVersion: v1, kind: Namespace, metadata: {name: a}}",
    "after `---`"
)]
#[case::directive(format!("...\n%YAML 1.2\n»---\n{HEAD}{DENY}"), "directive")]
#[case::leading_colon(deny_unless("notIpBlocks: [»::1/128]"), "inside brackets")]
#[case::question_mark(deny_unless("notPrincipals: [»a?b]"), "inside brackets")]
#[case::colon_before_a_comma(policy("stop", "»selector:, rules: [{}]"), "part of the key")]
#[case::escaped_slash(deny_unless(r#"notPrincipals: [»"a\/b"]"#), "rejects the escapes")]
#[case::anchor_name(deny_unless("notPrincipals: [&a.b x, »*a.b]"), "anchor's name")]
#[case::line_break_in_a_comment(
    block("  rules: [{}] # »\u{2028}  action: DENY"),
    "invisible character"
)]
#[case::tab_before_a_comment(block("  action: DENY\n»\t# why\n  rules: [{}]"), "rejects a tab")]
#[case::tab_after_a_dash(block("  rules:\n  - »\t{}"), "rejects a tab")]
#[case::key_becomes_a_boolean(policy("stop", "selector: {matchLabels: {»on: a}}"), "as `true`")]
#[case::label_is_a_boolean(
    object("v1 Namespace", "name: a, labels: {a: »false}", ""),
    "takes strings"
)]
#[case::label_with_a_space(policy("stop, labels: {team: »a b}", ""), "label `team` is not valid")]
#[case::placeholder(object("v1 Service", "name: a, namespace: »$NS", ""), "not a valid namespace")]
#[case::account(
    object("v1 Pod", "name: a", "serviceAccountName: »Web"),
    "not a valid service account"
)]
#[case::port_is_a_string(
    object("v1 Service", "name: a", "ports: [{port: »'80'}]"),
    "remove the quotes"
)]
#[case::misplaced_field(
    object("networking.istio.io/v1 Sidecar", "name: a", "»hosts: []"),
    "unknown key"
)]
#[case::lfs_pointer("---\n»version https://git-lfs.github.com/spec/v1", "Git LFS pointer")]
#[case::list_without_items("---\n»apiVersion: v1\nkind: List\nitem: []", "missing key `items`")]
#[case::item_is_no_object("---\nkind: List\nitems: [»a]", "nor a Kubernetes object")]
fn refuses(#[case] manifests: impl AsRef<str>, #[case] words: &str) {
    assert_refused(&format!("{CASE}{}", manifests.as_ref()), words);
}

#[rstest]
#[case::merge_first(block("  <<: {action: ALLOW, rules: [{}]}\n  action: DENY"))]
#[case::late_merge_of_the_same(block("  action: DENY\n  <<: {action: DENY, rules: [{}]}"))]
#[case::merge_of_a_list(block("  <<: [{action: DENY}, {action: ALLOW, rules: [{}]}]"))]
#[case::merge_as_yq_writes_it(block("  !!merge <<: {action: DENY, rules: [{}]}"))]
#[case::end_marker_then_separator(format!("...\n--- # next\n{HEAD}{DENY}"))]
#[case::colons_within_and_last(deny_unless(
    "notIpBlocks: [2001:db8::/32, fe80::, 'fd00::', fc00::]"
))]
#[case::leading_colon_in_a_block(block(
    "  action: DENY\n  rules:\n  - from:\n    - source:\n        notIpBlocks:\n        - ::1"
))]
#[case::escaped_backslash(deny_unless(r#"notPrincipals: ["a\\/b"]"#))]
#[case::tab_before_a_trailing_comment(block("  action: DENY\t# why\n  rules: [{}]"))]
#[case::empty_from_and_to(policy("stop", "action: DENY, rules: [{from: [], to: []}]"))]
fn reads(#[case] manifests: String) {
    let report = report(predict(&format!("{CASE}{manifests}")));
    assert_eq!(column(&report, "/predicted/policy"), ["default/stop"]);
}

#[rstest]
#[case::group_cut_short(
    "»security.istio/v1",
    "AuthorizationPolicy",
    "apiVersion: security.istio.io/v1`"
)]
#[case::group_turned_round("»istio.security.io/v1", "PeerAuthentication", "not served")]
#[case::no_version("»security.istio.io", "RequestAuthentication", "not served")]
#[case::kubernetes_group("»networking.k8s.io/v1", "VirtualService", "networking.istio.io/v1`")]
#[case::istio_group("»networking.istio.io/v1", "NetworkPolicy", "networking.k8s.io/v1`")]
#[case::nearer_group("»gateway.networking.k8s/v1", "Gateway", "gateway.networking.k8s.io/v1`")]
#[case::networking_version("»networking.istio.io/v2", "Sidecar", "not served")]
#[case::only_version("»networking.istio.io/v1", "EnvoyFilter", "networking.istio.io/v1alpha3`")]
#[case::core_group_named("»core/v1", "Service", "`apiVersion: v1`")]
#[case::kind_of_an_unmodelled_object(
    "networking.istio.io/v1alpha3",
    "»Envoyfilter",
    "`EnvoyFilter`?"
)]
#[case::plural("networking.k8s.io/v1", "»NetworkPolicies", "`NetworkPolicy`?")]
#[case::unknown_networking_kind("networking.istio.io/v1", "»Route", "its kinds are")]
#[case::full_width_kind("apps/v1", "»Ｄｅｐｌｏｙｍｅｎｔ", "not a valid `kind`")]
#[case::full_width_version(
    "»ｓｅｃｕｒｉｔｙ.istio.io/v1",
    "AuthorizationPolicy",
    "not a valid `apiVersion`"
)]
fn refuses_a_mistyped_kind(#[case] version: &str, #[case] kind: &str, #[case] words: &str) {
    assert_refused(
        &(CASE.to_owned() + &object(&format!("{version} {kind}"), "name: a", "")),
        words,
    );
}

#[test]
fn refuses_a_mistyped_list() {
    let list =
        "---\napiVersion: »security.istio/v1\nkind: AuthorizationPolicyList\nitems: [{spec: {}}]";
    assert_refused(&format!("{CASE}{list}"), "not served");
}

#[rstest]
fn other_projects_keep_their_kinds(
    #[values(
        "gateway.solo.io/v1 VirtualService",
        "appmesh.k8s.aws/v1beta2 VirtualService",
        "gateway.solo.io/v1 Gateway",
        "policy.linkerd.io/v1beta3 HTTPRoute",
        "networking.istio.io/v1 WorkloadGroup",
        "telemetry.istio.io/v1 Telemetry",
        "metrics.k8s.io/v1beta1 PodMetrics"
    )]
    kind: &str,
) {
    predict(&(CASE.to_owned() + &object(kind, "name: a", "on: 1"))).predicts();
}
