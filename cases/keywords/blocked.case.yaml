description: "`blocked` holds when a gateway or the server stops the request, and for an external host also when the caller's sidecar does."
namespace: shop
mesh: {outboundTrafficPolicy: {mode: REGISTRY_ONLY}}
workloads: {orders: {}, api.example.test: {kind: external, ports: {443: tls}}}
requests:
- {from: shop/web, to: orders, expect: allow}
- {from: shop/web, to: orders, path: /admin, expect: {verdict: blocked, status: 403}}
- {from: shop/web, to: orders, path: /a%00b, expect: {verdict: blocked, status: 400}}
- {from: shop/web, to: orders, cert: expired, expect: {verdict: blocked, at: orders}}
- {from: unmeshed, to: orders, expect: {verdict: blocked, at: orders}}
- {from: shop/web, to: api.example.test, expect: {verdict: blocked, at: shop/web}}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default}
spec:
  mtls: {mode: STRICT}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin}
spec:
  action: DENY
  rules: [{to: [{operation: {paths: [/admin]}}]}]
