description: An HTTP or gRPC authorizer decides the requests that its rule matches, and one that is down fails closed with 403.
mesh:
  extensionProviders:
  - {name: over-http, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000}}
  - {name: over-grpc, envoyExtAuthzGrpc: {service: authz.auth.svc.cluster.local, port: 9000}}
workloads: {over-http: {}, over-grpc: {}}
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  protocol: [http1, http2]
  path: [/account, /accounts]
  authorizer: [allow, deny, down]
  expect: {verdict: deny, status: 403, rule: 0, authorizerCalled: true}
  except:
  - {authorizer: allow, expect: {verdict: allow, policy: none, authorizerCalled: true}}
  - {path: /accounts, expect: {verdict: allow, authorizerCalled: false}}
stats:
  over-http:
    "http.inbound_0.0.0.0_8080;.rbac.istio_ext_authz_.shadow_denied": 12
    "http.inbound_0.0.0.0_8080;.rbac.istio_ext_authz_.shadow_allowed": 12
    "http.inbound_0.0.0.0_8080;.rbac.denied": 0
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: over-http}
spec:
  selector: {matchLabels: {app: over-http}}
  action: CUSTOM
  provider: {name: over-http}
  rules:
  - to: [{operation: {paths: [/account]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: over-grpc}
spec:
  selector: {matchLabels: {app: over-grpc}}
  action: CUSTOM
  provider: {name: over-grpc}
  rules:
  - to: [{operation: {paths: [/account]}}]
