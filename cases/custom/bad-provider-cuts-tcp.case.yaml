description: A misspelt or second provider turns a path rule into a DENY that closes TCP ports, which one sound HTTP provider leaves open.
mesh:
  extensionProviders:
  - {name: staff, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000}}
  - {name: guests, envoyExtAuthzHttp: {service: guests.auth.svc.cluster.local, port: 8000}}
workloads:
  sound: {labels: {staff: asked}, ports: {8080: http, 5432: tcp}}
  doubled: {labels: {staff: asked, guests: asked}, ports: {8080: http, 5432: tcp}}
  misspelt: {ports: {8080: http, 5432: tcp}}
requests:
- from: shop/web
  to: everywhere
  expect: {verdict: allow, authorizerCalled: false}
  except: [{to: ["doubled:5432", "misspelt:5432"], expect: {verdict: deny, authorizerCalled: false}}]
stats:
  doubled: {"http.inbound_0.0.0.0_8080;.rbac.allowed": 2, tcp.rbac.denied: 1}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: staff}
spec:
  selector: {matchLabels: {staff: asked}}
  action: CUSTOM
  provider: {name: staff}
  rules:
  - to: [{operation: {paths: [/staff]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: guests}
spec:
  selector: {matchLabels: {guests: asked}}
  action: CUSTOM
  provider: {name: guests}
  rules:
  - to: [{operation: {paths: [/guests]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: misspelt}
spec:
  selector: {matchLabels: {app: misspelt}}
  action: CUSTOM
  provider: {name: staf}
  rules:
  - to: [{operation: {paths: [/staff]}}]
