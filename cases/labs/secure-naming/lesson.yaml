order: 10
title: The caller checks the server too
steps:
- title: An impostor
  case: 1-impostor.case.yaml
  say: |
    Someone has diverted the traffic of `payments` to a pod of their own. That pod has a
    valid certificate of the mesh, for the account `reports`. There is no policy.
    `refused` is a connection that ends before any rule is read.
  ask: [verdict, status]
  then: |
    istiod tells each sidecar which accounts run each Service. The sidecar of `web` saw
    another one, ended the handshake, and gave its own application the 503. The impostor
    never got the request. Istio calls this secure naming.
- title: Plaintext
  case: 2-plaintext.case.yaml
  say: |
    The impostor is still there, and takes plaintext too. `cron` has no sidecar. And to
    be rid of the 503, someone has added this rule.
  ask: [verdict]
  then: |
    With no handshake there is no certificate to check. The 503 is gone, and the impostor
    gets the payments.
- title: The expected name
  case: 3-expected-name.case.yaml
  say: |
    This rule takes the place of the last. `orders` is the real one.
  ask: [verdict]
  then: |
    `subjectAltNames` replace the accounts that istiod found, so now only the impostor
    passes. Whoever may write a DestinationRule decides whom its callers believe.
