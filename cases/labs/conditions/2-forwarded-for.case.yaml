description: On a sidecar remoteIpBlocks reads a header that the caller writes.
namespace: shop
workloads: {orders: {}}
requests:
- {from: unmeshed, to: orders, ip: 192.0.2.7, expect: deny}
- {from: unmeshed, to: orders, ip: 192.0.2.7, headers: {x-forwarded-for: 203.0.113.7}, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: office}
spec:
  rules:
  - from: [{source: {remoteIpBlocks: [203.0.113.0/24]}}]
