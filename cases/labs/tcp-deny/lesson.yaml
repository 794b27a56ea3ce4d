order: 3
title: What HTTP fields do on a TCP port
steps:
- title: A DENY on a method
  case: 1-deny-widens.case.yaml
  say: |
    `orders` serves HTTP on port 8080 and a database protocol on 9432.
    This policy is meant to stop writes to the HTTP API.
  ask: [verdict]
  then: |
    A TCP connection has no method. Istio fails closed: it drops the field and keeps
    the rest of the DENY rule. Here nothing is left, and an empty rule matches everything.
- title: An ALLOW on a method
  case: 2-allow-voids.case.yaml
  say: |
    Now an ALLOW takes its place, and names both ports.
  ask: [verdict]
  then: |
    Istio fails closed again, which for an ALLOW means dropping the whole rule.
    A TCP port needs a rule of its own, with no HTTP field in it.
- title: Mend the DENY
  case: 3-mend.case.yaml
  say: |
    Back to the DENY. Change it so that POST is still denied on 8080 and port 9432 works.
    Give the rule something that survives on TCP, and does not match there.
    Istio wants port numbers in quotes.
  edit: {file: no-writes.yaml, from: no-writes.skeleton.yaml}
  then: |
    With `ports` beside `methods`, what is left on TCP is "deny port 8080", and 9432 is
    not that. Name the port in every DENY rule that has an HTTP field.
