description: On a TCP port a gRPC authorizer is asked about each connection, while an HTTP one leaves the port unchecked.
mesh:
  extensionProviders:
  - {name: over-http, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000}}
  - {name: over-grpc, envoyExtAuthzGrpc: {service: authz.auth.svc.cluster.local, port: 9000}}
workloads:
  over-http: {ports: {5432: tcp}}
  over-grpc: {ports: {5432: tcp, 6379: tcp}}
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  authorizer: [allow, deny, down]
  expect: {verdict: allow, authorizerCalled: false}
  except:
  - {to: "over-grpc:5432", expect: {verdict: deny, policy: default/over-grpc, authorizerCalled: true}}
  - {to: "over-grpc:5432", authorizer: allow, expect: {verdict: allow, authorizerCalled: true}}
stats:
  over-http: {tcp.rbac.istio_ext_authz_.shadow_denied: 0}
  over-grpc: {tcp.rbac.istio_ext_authz_.shadow_denied: 6, tcp.rbac.istio_ext_authz_.shadow_allowed: 6}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: over-http}
spec:
  selector: {matchLabels: {app: over-http}}
  action: CUSTOM
  provider: {name: over-http}
  rules:
  - to: [{operation: {ports: ["5432"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: over-grpc}
spec:
  selector: {matchLabels: {app: over-grpc}}
  action: CUSTOM
  provider: {name: over-grpc}
  rules:
  - to: [{operation: {ports: ["5432"]}}]
