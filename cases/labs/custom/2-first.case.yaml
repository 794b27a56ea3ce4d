description: CUSTOM is asked before DENY is read, and its approval does not skip DENY.
namespace: shop
mesh:
  extensionProviders:
  - {name: authz, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000}}
workloads:
  web: {}
  orders: {}
requests:
- {from: web, to: orders, path: /account/keys, expect: {verdict: deny, authorizerCalled: true}}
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
metadata: {name: no-keys}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/account/keys]}}]
