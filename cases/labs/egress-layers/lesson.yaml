order: 13
title: Five layers of egress control, and which one a pod cannot get around
steps:
- title: REGISTRY_ONLY
  case: 1-registry-only.case.yaml
  say: |
    The mesh config sets `outboundTrafficPolicy` to REGISTRY_ONLY, and there is no other
    object. `web` has a sidecar, and `cron` has none.
    `refused` is a connection that ends before any rule is read.
  ask: [verdict]
  then: |
    The caller's own sidecar refuses the hosts that it does not know. That catches a
    forgotten dependency, but not a pod that does without the sidecar.
- title: A ServiceEntry
  case: 2-service-entry.case.yaml
  say: |
    The team of `shop` registers its vendor. `tool` runs in the namespace `lab`, with
    a sidecar.
  ask: [verdict]
  then: |
    An entry opens its host to every namespace, unless it has `exportTo: ["."]`.
- title: A Sidecar's scope
  case: 3-sidecar-scope.case.yaml
  say: |
    The mesh is back at its default, ALLOW_ANY. This object is meant to confine `web`
    to `orders`.
  ask: [verdict]
  then: |
    The scope only trims what the sidecar is told. Calls to other hosts pass through, and
    `billing` is now called without mTLS. It saves memory, and is no security boundary.
- title: An egress gateway
  case: 4-gateway.case.yaml
  say: |
    The Sidecar object is gone, and the gateway `egress` has a policy. The last request
    does not go through the gateway.
  ask: [verdict]
  then: |
    The policy is enforced outside the caller's pod, which is progress. But nothing in
    the mesh makes a caller go through the gateway.
- title: A NetworkPolicy
  case: 5-network-policy.case.yaml
  say: |
    Kubernetes now lets the pods of `shop` connect only to pods of the cluster. Its
    refusal is `refused`. No network plugin runs here: Envoy simulates that layer.
  ask: [verdict]
  then: |
    Only this layer is out of the pod's reach. It makes the gateway the one way out,
    and the gateway's policy then decides by name.
