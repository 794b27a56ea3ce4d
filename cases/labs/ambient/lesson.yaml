order: 16
title: Moving a namespace to ambient mode
steps:
- title: Change the label
  case: 1-ztunnel.case.yaml
  say: |
    With sidecars, `web` could GET from `orders` and nobody reached /admin on `stock`. The
    namespace is now ambient, and the policies are unchanged. Each node's ztunnel enforces
    them, and it reads no HTTP. Here Envoy simulates ztunnel.
  ask: [verdict]
  then: |
    One policy now stops everything and the other nothing. An ALLOW rule with an HTTP
    field never matches, and neither does a DENY entry that has only HTTP fields.
- title: Add a waypoint
  case: 2-waypoint.case.yaml
  say: |
    A waypoint is an Envoy in front of a Service, and takes the policies with `targetRefs`.
    `legacy` still has its sidecar. The last request dials the pod's own address.
  ask: [verdict]
  then: |
    It is the caller's ztunnel that sends a call to the waypoint, and only a call to the
    Service. The rest go straight to the pod, which now has no policy at all.
- title: Close the ways around it
  case: 3-close.case.yaml
  say: |
    Write the policy that ztunnel enforces at the pods of `orders`, so that only what has
    crossed the waypoint gets in. Leave the other pods as they are. A waypoint's account
    has its Gateway's name.
  edit: {file: pods.yaml, from: pods.skeleton.yaml}
  then: |
    Behind a waypoint the pod sees the waypoint's identity, not the caller's. `legacy` is
    now shut out altogether, so move callers first. `meshverdict diff` lists every such
    change before you relabel.
