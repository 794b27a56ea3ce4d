order: 14
title: Which rule denied it? Reading an access log and a config dump
steps:
- title: The access log
  case: 1-log.case.yaml
  say: |
    Two calls to `orders` got a 403, and you have not seen the policies. In a cluster you
    would start with `kubectl logs deploy/orders -c istio-proxy`, where access logging is
    on. Each line there has the request, the status, and Envoy's reason.
  show: {log: true}
  ask: [policy, rule]
  then: |
    The brackets have a DENY policy's namespace, its name and the rule's index, from 0.
    `none` means that no DENY rule matched, and no ALLOW rule either. The log cannot name
    a rule that is missing, so for that you need the proxy's config.
- title: The config dump
  case: 2-dump.case.yaml
  say: |
    `istioctl proxy-config listener deploy/orders -o yaml` prints what the proxy was given.
    These are its RBAC filters for port 8080, in order. One with no `action` is an ALLOW.
    `permissions` is a rule's `to`, and `principals` is its `from`.
  show: {filters: "orders:8080"}
  ask: [verdict, policy]
  then: |
    The dump has every rule that applies, such as those from the root namespace that
    `kubectl get -n shop` would not show. A policy that is not in it has no effect here.
- title: Two rules at once
  case: 3-two-rules.case.yaml
  say: |
    The filters are the same. Which rule of `baseline` does the log name for each request?
  show: {filters: "orders:8080"}
  ask: [rule]
  then: |
    Both rules match the first request. Envoy logs only the one whose name sorts first.
    Remove that rule and the request is still denied. `meshverdict explain --log-line`
    shows every rule that matches.
