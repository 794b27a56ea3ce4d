order: 9
title: Which workloads a policy applies to
steps:
- title: A selector
  case: 1-selector.case.yaml
  say: |
    `orders` and `stock` run in the namespace `shop`. A second `orders`, with the same
    labels, runs in `staging`.
  ask: [verdict]
  then: |
    A selector looks only at the pods in the policy's own namespace.
- title: A namespace
  case: 2-namespace.case.yaml
  say: |
    The selector is gone.
  ask: [verdict]
  then: |
    With no selector, a policy applies to every workload in its namespace, and to
    those that are deployed there later.
- title: The root namespace
  case: 3-root.case.yaml
  say: |
    The selector is back, and the policy has moved to `istio-system`, the mesh's root
    namespace. None of these workloads runs there.
  ask: [verdict]
  then: |
    A policy in the root namespace applies to the whole mesh, and its selector picks
    pods in every namespace. Whoever may write there decides for everyone.
- title: targetRefs
  case: 4-target-refs.case.yaml
  say: |
    `door` is a gateway of the Gateway API, and `orders` has a sidecar. These policies
    name their targets. Only the first request crosses the gateway.
  ask: [verdict]
  then: |
    A policy on a gateway sees only what crosses it. A policy on a Service is for that
    Service's waypoint, and a sidecar never gets it. Istio accepts it all the same.
    `meshverdict inventory` lists the policies that each workload really has.
