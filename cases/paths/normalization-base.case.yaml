description: BASE resolves dot segments, backslashes and escaped letters, and leaves doubled and escaped slashes alone.
mesh: {pathNormalization: {normalization: BASE}}
workloads: {web: {}}
requests:
- from: unmeshed
  to: web
  protocol: [http1, http2]
  path: [/safe/code, /safe/./code, /a/../safe/code, /../safe/code, /a/%2e%2e/safe/code, /a/.%2E/safe/code, /safe/%63ode, '/safe\code']
  expect: deny
- from: unmeshed
  to: web
  protocol: [http1, http2]
  path: [/safe//code, /safe%2Fcode, /safe%5Ccode, /safe/%2563ode, /safe/%43ode, /safe/code/., /safe/code/.., /a/.../safe/code, /SAFE/code]
  expect: allow
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-code}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/safe/code]}}]
