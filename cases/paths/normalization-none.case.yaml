description: With normalization NONE a path is matched as sent, so every other spelling gets past a DENY.
mesh: {pathNormalization: {normalization: NONE}}
workloads: {web: {}}
requests:
- {from: unmeshed, to: web, protocol: [http1, http2], path: [/safe/code, "/safe/code?x"], expect: deny}
- from: unmeshed
  to: web
  protocol: [http1, http2]
  path: [/safe/./code, /a/../safe/code, /a/%2e%2e/safe/code, /safe/%63ode, '/safe\code', /safe//code, /safe%2Fcode, /safe%5Ccode, /safe/code/, /SAFE/code]
  expect: allow
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-code}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/safe/code]}}]
