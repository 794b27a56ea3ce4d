description: The authorizer is asked only about requests that a CUSTOM rule matches, and fails closed.
namespace: shop
mesh:
  extensionProviders:
  - {name: authz, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000}}
workloads:
  web: {}
  orders: {}
requests:
- {from: web, to: orders, path: /account, expect: allow}
- {from: web, to: orders, path: /account, authorizer: deny, expect: deny}
- {from: web, to: orders, path: /products, authorizer: deny, expect: allow}
- {from: web, to: orders, path: /account, authorizer: down, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ask}
spec:
  action: CUSTOM
  provider: {name: authz}
  rules:
  - to: [{operation: {paths: ["/account*"]}}]
