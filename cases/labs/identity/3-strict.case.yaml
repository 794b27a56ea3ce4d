description: STRICT refuses plaintext before any policy is read.
namespace: shop
workloads:
  web: {}
  orders: {}
  tool: {namespace: lab}
  legacy: {namespace: lab, kind: unmeshed}
requests:
- {from: web, to: orders, expect: allow}
- {from: tool, to: orders, expect: deny}
- {from: legacy, to: orders, expect: refused}
stats:
  orders:
    "http.inbound_0.0.0.0_8080;.rbac.denied": 1
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-from-lab}
spec:
  action: DENY
  rules:
  - from: [{source: {namespaces: [lab]}}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default}
spec:
  mtls: {mode: STRICT}
