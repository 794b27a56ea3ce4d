description: The status under statusOnError is for an authorizer that is down, not for its denials.
mesh:
  extensionProviders:
  - {name: over-http, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000, statusOnError: "503"}}
  - {name: over-grpc, envoyExtAuthzGrpc: {service: authz.auth.svc.cluster.local, port: 9000, statusOnError: "503"}}
workloads: {over-http: {}, over-grpc: {}}
requests:
- {from: shop/web, to: everywhere, authorizer: allow, expect: {verdict: allow, status: 200}}
- {from: shop/web, to: everywhere, authorizer: deny, expect: {verdict: deny, status: 403}}
- from: shop/web
  to: everywhere
  authorizer: down
  expect: {verdict: deny, status: 503}
  except: [{to: over-http, envoy: "=1.37.0", expect: {verdict: deny, status: 403}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: over-http}
spec:
  selector: {matchLabels: {app: over-http}}
  action: CUSTOM
  provider: {name: over-http}
  rules:
  - {}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: over-grpc}
spec:
  selector: {matchLabels: {app: over-grpc}}
  action: CUSTOM
  provider: {name: over-grpc}
  rules:
  - {}
