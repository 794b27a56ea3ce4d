description: With failOpen an authorizer that is down lets requests on to the other policies, while its denials still hold.
mesh:
  extensionProviders:
  - {name: over-http, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000, failOpen: true}}
  - {name: over-grpc, envoyExtAuthzGrpc: {service: authz.auth.svc.cluster.local, port: 9000, failOpen: true}}
workloads: {over-http: {}, over-grpc: {ports: {8080: http, 5432: tcp}}}
requests:
- from: [shop/web, lab/web]
  to: everywhere
  authorizer: [allow, deny, down]
  expect: {verdict: allow, authorizerCalled: true}
  except:
  - {from: lab/web, expect: {verdict: deny, policy: default/no-lab}}
  - {authorizer: deny, to: over-http, expect: {verdict: deny, policy: default/over-http}}
  - {authorizer: deny, to: over-grpc, expect: {verdict: deny, policy: default/over-grpc}}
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
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-lab}
spec:
  action: DENY
  rules:
  - from: [{source: {namespaces: [lab]}}]
