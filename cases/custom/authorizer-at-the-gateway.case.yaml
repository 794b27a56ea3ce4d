description: An authorizer at the gateway guards only what crosses it.
mesh:
  extensionProviders:
  - {name: login, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000}}
workloads:
  door: {kind: gateway, ports: {443: https}}
  web: {}
requests:
- from: unmeshed
  via: door:443
  to: web
  path: [/account, /login]
  authorizer: [allow, deny, down]
  expect: {verdict: deny, policy: default/door, at: door}
  except:
  - {authorizer: allow, expect: {verdict: allow, authorizerCalled: true}}
  - {path: /login, expect: {verdict: allow, authorizerCalled: false}}
- {from: unmeshed, to: web, path: /account, authorizer: deny, expect: {verdict: allow, authorizerCalled: false}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: door}
spec:
  selector: {matchLabels: {app: door}}
  action: CUSTOM
  provider: {name: login}
  rules:
  - to: [{operation: {notPaths: [/login]}}]
