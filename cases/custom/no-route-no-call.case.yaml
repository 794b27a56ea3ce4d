description: An empty X-Forwarded-Proto leaves a request without a route, so the authorizer is not asked and the application is not reached.
mesh:
  extensionProviders:
  - {name: checker, envoyExtAuthzHttp: {service: checker.auth.svc.cluster.local, port: 9000}}
workloads: {web: {}}
requests:
- {from: unmeshed, to: web, headers: {x-forwarded-proto: ftp}, authorizer: deny, expect: {verdict: deny, authorizerCalled: true}}
- {from: unmeshed, to: web, headers: {x-forwarded-proto: ""}, authorizer: deny, expect: {verdict: no-route, status: 404, authorizerCalled: false}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: checked}
spec:
  action: CUSTOM
  provider: {name: checker}
  rules: [{}]
