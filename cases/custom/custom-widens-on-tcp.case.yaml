description: A CUSTOM rule loses its path on a TCP port, so the gRPC authorizer is asked about every connection.
mesh:
  extensionProviders:
  - {name: authz, envoyExtAuthzGrpc: {service: authz.auth.svc.cluster.local, port: 9000}}
workloads: {web: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: shop/web, to: "web:8080", authorizer: deny, expect: {verdict: allow, authorizerCalled: false}}
- {from: shop/web, to: "web:8080", path: /account, authorizer: deny, expect: {verdict: deny, authorizerCalled: true}}
- {from: shop/web, to: "web:5432", authorizer: deny, expect: {verdict: deny, authorizerCalled: true}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: account}
spec:
  action: CUSTOM
  provider: {name: authz}
  rules:
  - to: [{operation: {paths: [/account]}}]
