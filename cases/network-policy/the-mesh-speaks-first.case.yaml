description: Where both layers block, the mesh's verdict stands. Behind a gateway the peer is the gateway's pod, and a pod with no sidecar is guarded too.
namespace: shop
workloads:
  web: {}
  orders: {}
  bare: {kind: unmeshed}
  edge: {kind: gateway, namespace: istio-system, ports: {80: http}}
requests:
- {from: web, to: orders, method: POST, expect: {verdict: deny, policy: no-writes, status: 403}}
- {from: web, to: [orders, bare], expect: {verdict: refused, policy: from-the-edge}}
- {from: web, to: "orders:8080", direct: true, expect: {verdict: refused, at: orders}}
- {from: [web, unmeshed], via: edge, to: [orders, bare], expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-writes}
spec:
  action: DENY
  rules: [{to: [{operation: {methods: [POST], ports: ["8080"]}}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: from-the-edge}
spec:
  podSelector: {}
  ingress: [{from: [{namespaceSelector: {}, podSelector: {matchLabels: {app: edge}}}]}]
