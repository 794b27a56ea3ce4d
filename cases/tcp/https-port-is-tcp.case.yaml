description: A sidecar cannot read an https port, so a path ALLOW admits nothing there and a path DENY stops everything.
workloads:
  listed: {ports: {8080: http, 8443: https}}
  barred: {ports: {8080: http, 8443: https}}
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  path: [/items, /admin]
  expect: deny
  except: [{to: ["listed:8080", "barred:8080"], path: /items, expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: listed}
spec:
  selector: {matchLabels: {app: listed}}
  rules:
  - to: [{operation: {paths: [/items]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: barred}
spec:
  selector: {matchLabels: {app: barred}}
  action: DENY
  rules:
  - to: [{operation: {paths: [/admin]}}]
