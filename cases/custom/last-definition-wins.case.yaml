description: A provider that is defined twice keeps its last definition.
mesh:
  extensionProviders:
  - {name: authz, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000}}
  - {name: authz, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000, failOpen: true}}
workloads: {web: {}}
requests:
- {from: shop/web, to: web, authorizer: down, expect: {verdict: allow, authorizerCalled: true}}
- {from: shop/web, to: web, authorizer: deny, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ask}
spec:
  action: CUSTOM
  provider: {name: authz}
  rules:
  - {}
