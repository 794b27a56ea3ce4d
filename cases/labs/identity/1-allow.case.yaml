description: A namespace is read from the client certificate, so a pod with no sidecar has none.
namespace: shop
workloads:
  web: {}
  orders: {}
  cron: {kind: unmeshed}
requests:
- {from: web, to: orders, expect: allow}
- {from: cron, to: orders, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: same-namespace}
spec:
  action: ALLOW
  rules:
  - from: [{source: {namespaces: [shop]}}]
