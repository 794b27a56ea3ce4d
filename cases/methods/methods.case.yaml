description: A method matches exactly, so GET does not cover HEAD, and notMethods matches the rest.
workloads: {field: {}, not-field: {}}
requests:
- from: [default/cli, unmeshed]
  to: everywhere
  protocol: [http1, http2]
  method: [GET, PUT]
  expect: allow
  except: [{to: not-field, expect: {verdict: deny, status: 403}}]
- from: [default/cli, unmeshed]
  to: everywhere
  protocol: [http1, http2]
  method: [HEAD, POST, PATCH, DELETE, OPTIONS, TRACE]
  expect: {verdict: deny, status: 403}
  except: [{to: not-field, expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: field}
spec:
  selector: {matchLabels: {app: field}}
  rules:
  - to: [{operation: {methods: [GET, PUT]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-field}
spec:
  selector: {matchLabels: {app: not-field}}
  rules:
  - to: [{operation: {notMethods: [GET, PUT]}}]
