description: The authorizer's approval is no ALLOW.
namespace: shop
mesh:
  extensionProviders:
  - {name: authz, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000}}
workloads:
  web: {}
  orders: {}
requests:
- {from: web, to: orders, path: /products, expect: allow}
- {from: web, to: orders, path: /account, expect: {verdict: deny, authorizerCalled: true}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ask}
spec:
  action: CUSTOM
  provider: {name: authz}
  rules:
  - to: [{operation: {paths: ["/account*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: catalogue}
spec:
  action: ALLOW
  rules:
  - to: [{operation: {paths: [/products]}}]
