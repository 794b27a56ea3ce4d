description: MERGE_SLASHES adds doubled slashes to what BASE catches, but not escaped ones.
mesh: {pathNormalization: {normalization: MERGE_SLASHES}}
workloads: {web: {}}
requests:
- from: unmeshed
  to: web
  protocol: [http1, http2]
  path: [/safe//code, //safe///code, /a/../safe/code, '/safe\code', '/safe/\code', /safe/%63ode]
  expect: deny
- from: unmeshed
  to: web
  protocol: [http1, http2]
  path: [/safe%2Fcode, /safe/%2fcode, /safe%5Ccode, /safe/code/, /safe/code//, /SAFE/code]
  expect: allow
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-code}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/safe/code]}}]
