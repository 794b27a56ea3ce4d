description: An AUDIT rule loses its path on a TCP port, as a DENY does, and marks every connection.
workloads: {unscoped: {ports: {8080: http, 5432: tcp}}, scoped: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: shop/web, to: ["unscoped:8080", "scoped:8080"], path: /admin, expect: {verdict: allow, audit: true}}
- from: shop/web
  to: everywhere
  expect: {verdict: allow, audit: false}
  except: [{to: "unscoped:5432", expect: {verdict: allow, audit: true}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: unscoped}
spec:
  selector: {matchLabels: {app: unscoped}}
  action: AUDIT
  rules:
  - to: [{operation: {paths: [/admin]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: scoped}
spec:
  selector: {matchLabels: {app: scoped}}
  action: AUDIT
  rules:
  - to: [{operation: {ports: ["8080"], paths: [/admin]}}]
