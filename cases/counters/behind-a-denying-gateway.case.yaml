description: A TCP gateway has connected onward by the time it denies, so the workload behind it counts a connection that carries nothing.
workloads:
  door: {kind: gateway, ports: {9000: tcp}}
  meshed: {ports: {5432: tcp}}
  plain: {ports: {5432: tcp}}
requests:
- {from: unmeshed, via: door, to: [meshed, plain], ip: 203.0.113.9, expect: {verdict: deny, at: door}}
- {from: unmeshed, via: door, to: [meshed, plain], expect: allow}
stats:
  door: {tcp.rbac.allowed: 2, tcp.rbac.denied: 2}
  meshed: {tcp.rbac.allowed: 2}
  plain: {tcp.rbac.allowed: 2}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: blocked-range}
spec:
  action: DENY
  rules:
  - from: [{source: {ipBlocks: [203.0.113.0/24]}}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: plain}}
  mtls: {mode: DISABLE}
