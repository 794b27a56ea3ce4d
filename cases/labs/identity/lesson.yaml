order: 4
title: What needs mTLS; PERMISSIVE against STRICT
steps:
- title: Allow a namespace
  case: 1-allow.case.yaml
  say: |
    `web`, `cron` and `orders` all run in the namespace `shop`. `cron` has no sidecar.
    mTLS is PERMISSIVE, Istio's default: `orders` takes both mTLS and plaintext.
  ask: [verdict]
  then: |
    Envoy never asks Kubernetes where a caller runs. `namespaces`, `principals` and
    `serviceAccounts` all read the client certificate, and plaintext has none.
- title: Deny a namespace
  case: 2-deny.case.yaml
  say: |
    `tool` and `legacy` both run in the namespace `lab`. `legacy` has no sidecar.
    This is the only policy.
  ask: [verdict]
  then: |
    No identity matches no DENY either. Under PERMISSIVE, a caller gets round this
    policy by dropping its sidecar.
- title: STRICT
  case: 3-strict.case.yaml
  say: |
    A PeerAuthentication joins the policy. There is a third answer now:
    `refused` is a connection that ends before any rule is read.
  ask: [verdict, counters]
  then: |
    `legacy` got no 403 and moved no RBAC counter: no filter chain takes plaintext.
    STRICT is what makes a DENY on identity work.
