description: Newer Envoys accept QUERY over HTTP/1, and reject it on any protocol when it has no content type.
workloads: {web: {}}
requests:
- from: unmeshed
  to: web
  protocol: [http1, http2]
  method: QUERY
  headers: {content-type: text/plain}
  expect: allow
  except: [{protocol: http1, envoy: "<1.40.0", expect: bad-request}]
- from: unmeshed
  to: web
  protocol: [http1, http2]
  method: QUERY
  expect: {verdict: bad-request, status: 400}
  except: [{protocol: http2, envoy: "<1.40.0", expect: allow}]
- {from: unmeshed, to: web, protocol: [http1, http2], method: POST, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: queries}
spec:
  rules:
  - to: [{operation: {methods: [QUERY]}}]
