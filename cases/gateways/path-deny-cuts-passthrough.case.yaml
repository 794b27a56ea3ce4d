description: A path DENY on a gateway closes its passthrough and TCP servers too, unless it names the HTTP port.
workloads:
  unscoped: {kind: gateway, ports: {80: http, 443: tls, 5432: tcp}}
  scoped: {kind: gateway, ports: {80: http, 443: tls, 5432: tcp}}
  web: {ports: {8080: http, 8443: tls, 5432: tcp}}
requests:
- from: unmeshed
  via: ["unscoped:80", "scoped:80"]
  to: web:8080
  path: [/, /admin]
  expect: allow
  except: [{path: /admin, expect: deny}]
- {from: unmeshed, via: "unscoped:443", to: "web:8443", expect: {verdict: deny, at: unscoped}}
- {from: unmeshed, via: "unscoped:5432", to: "web:5432", expect: {verdict: deny, at: unscoped}}
- {from: unmeshed, via: "scoped:443", to: "web:8443", expect: allow}
- {from: unmeshed, via: "scoped:5432", to: "web:5432", expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: unscoped}
spec:
  selector: {matchLabels: {app: unscoped}}
  action: DENY
  rules:
  - to: [{operation: {paths: [/admin]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: scoped}
spec:
  selector: {matchLabels: {app: scoped}}
  action: DENY
  rules:
  - to: [{operation: {ports: ["80"], paths: [/admin]}}]
