description: HTTP/1 rejects a lower-case or unknown method, while HTTP/2 carries it past a DENY on the usual spelling.
workloads: {web: {}}
requests:
- {from: unmeshed, to: web, protocol: [http1, http2], method: DELETE, expect: deny}
- {from: unmeshed, to: web, protocol: http1, method: [delete, ERASE], expect: {verdict: bad-request, status: 400}}
- {from: unmeshed, to: web, protocol: http2, method: [delete, ERASE], expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-deletes}
spec:
  action: DENY
  rules:
  - to: [{operation: {methods: [DELETE]}}]
