description: Under PERMISSIVE a plaintext caller slips past a DENY on its namespace.
namespace: shop
workloads:
  web: {}
  orders: {}
  tool: {namespace: lab}
  legacy: {namespace: lab, kind: unmeshed}
requests:
- {from: tool, to: orders, expect: deny}
- {from: legacy, to: orders, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-from-lab}
spec:
  action: DENY
  rules:
  - from: [{source: {namespaces: [lab]}}]
