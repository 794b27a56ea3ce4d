description: DECODE_AND_MERGE_SLASHES decodes slashes and backslashes once, before it resolves dot segments.
mesh: {pathNormalization: {normalization: DECODE_AND_MERGE_SLASHES}}
workloads: {web: {}}
requests:
- from: unmeshed
  to: web
  protocol: [http1, http2]
  path: [/safe%5Ccode, /safe%5ccode, /a%2F..%2Fsafe/code, /a/%2e%2e%2fsafe/code, /safe%2F%2F%63ode, /safe/%63ode, '/safe\code']
  expect: deny
- from: unmeshed
  to: web
  protocol: [http1, http2]
  path: [/safe%252Fcode, /safe/code%2F, /safe%2Fcode%2F..]
  expect: allow
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-code}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/safe/code]}}]
