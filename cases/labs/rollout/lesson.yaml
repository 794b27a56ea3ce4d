order: 12
title: "Policies on a live service: AUDIT, health checks, scraping, a mixed port"
steps:
- title: AUDIT
  case: 1-audit.case.yaml
  say: |
    You start with care, and this is the only policy. For each request, say what happens
    and whether Envoy marks it for the audit log.
  ask: [verdict, audit]
  then: |
    AUDIT stops nothing that it matches and, unlike ALLOW, nothing that it misses.
    It only sets a mark, and something else has to write the marked requests down.
- title: The first ALLOW
  case: 2-first-allow.case.yaml
  say: |
    Now you enforce. A load balancer checks /healthz. Prometheus scrapes the application's
    port 9090, and 15020, where Istio's agent serves the same metrics merged with Envoy's.
    Neither has a sidecar.
  ask: [verdict]
  then: |
    The load balancer now takes `orders` for dead. Port 15020 goes around the sidecar, so
    no such policy closes it: not to Prometheus, and not to anyone else. The kubelet's
    probes still pass, because by default Istio moves them to that port.
- title: Let them in
  case: 3-mend.case.yaml
  say: |
    Add to the policy, so that a caller with no identity may GET /healthz on port 8080
    and /metrics on port 9090, and do nothing else. Port numbers go in quotes.
  edit: {file: orders.yaml, from: orders.skeleton.yaml}
  then: |
    A rule with no `from` admits everyone, so it has to be narrow in all else.
    `meshverdict replay` finds such callers in an access log before you enforce.
- title: One port, two protocols
  case: 4-mixed-port.case.yaml
  say: |
    `broker` serves an HTTP API and a binary protocol on port 7000, and its sidecar tells
    them apart by the first bytes. This DENY names its port, as the lab `tcp-deny` advises.
  ask: [verdict]
  then: |
    On TCP the method is dropped, and "deny port 7000" is left. Naming the port cannot help
    when the protocols share it. Give each its own port, or guard the HTTP with ALLOW rules.
