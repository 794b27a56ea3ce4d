order: 2
title: One ALLOW closes everything else
steps:
- title: No policy
  case: 1-open.case.yaml
  say: |
    `web`, `billing` and `orders` have sidecars. `unmeshed` is a caller with none.
    Nobody has written a policy yet.
  ask: [verdict]
  then: |
    A mesh starts open.
- title: The first ALLOW
  case: 2-one-allow.case.yaml
  say: |
    Someone writes down that `web` may call `orders`. The policy mentions nobody else.
    The last request is a load balancer's health check.
  ask: [verdict]
  then: |
    Once any ALLOW policy selects a workload, all that no ALLOW rule matches is denied,
    health checks too. The kubelet's own probes escape only because Istio rewrites
    them to go to its agent.
- title: Two kinds of 403
  case: 3-two-403s.case.yaml
  say: |
    The application in `orders` now answers 403 to everything, so both callers get a 403.
    Say what the proxy does: `allow` means that the request reaches the application.
  ask: [verdict]
  then: |
    The proxy's 403 has the body `RBAC: access denied` and raises `rbac.denied`.
    If you see neither, no change to a policy will help.
- title: The wrong end
  case: 4-wrong-end.case.yaml
  say: |
    This is now the only policy. Its author wants `web` to send nothing but GET.
  ask: [verdict]
  then: |
    A selector picks the workload that receives. To limit what `web` sends, select the
    workloads that it calls, and name `web` under `from`.
