description: ipBlocks reads the connection's address, which no header changes.
namespace: shop
workloads: {orders: {}}
requests:
- {from: unmeshed, to: orders, ip: 203.0.113.7, expect: allow}
- {from: unmeshed, to: orders, ip: 192.0.2.7, expect: deny}
- {from: unmeshed, to: orders, ip: 192.0.2.7, headers: {x-forwarded-for: 203.0.113.7}, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: office}
spec:
  rules:
  - from: [{source: {ipBlocks: [203.0.113.0/24]}}]
