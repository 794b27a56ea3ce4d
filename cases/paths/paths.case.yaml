description: A path matches exactly, by prefix or by suffix, in its own letter case, and notPaths matches the rest.
workloads: {field: {}, not-field: {}}
requests:
- from: default/cli
  to: everywhere
  protocol: [http1, http2]
  path: [/health, /api/, /api/v1/items, /logo.png, /a/b/.png]
  expect: allow
  except: [{to: not-field, expect: deny}]
- from: default/cli
  to: everywhere
  protocol: [http1, http2]
  path: [/, /health/, /healthz, /Health, /x/health, /api, /apis/v1, /API/v1, /logo.pngs, /logo.PNG, /logoxpng]
  expect: deny
  except: [{to: not-field, expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: field}
spec:
  selector: {matchLabels: {app: field}}
  rules:
  - to: [{operation: {paths: [/health, "/api/*", "*.png"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-field}
spec:
  selector: {matchLabels: {app: not-field}}
  rules:
  - to: [{operation: {notPaths: [/health, "/api/*", "*.png"]}}]
