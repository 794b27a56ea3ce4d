description: A host with a slash or a space is rejected before any rule; a user name gets past a DENY over HTTP/1 only.
workloads: {web: {}}
requests:
- {from: unmeshed, to: web, protocol: [http1, http2], host: admin.test, expect: deny}
- {from: unmeshed, to: web, protocol: [http1, http2], host: [admin.test/, "admin .test"], expect: bad-request}
- {from: unmeshed, to: web, host: "admin .test", headers: {content-type: application/grpc}, expect: {verdict: bad-request, status: 400}}
- {from: unmeshed, to: web, protocol: http1, host: me@admin.test, expect: allow}
- {from: unmeshed, to: web, protocol: http2, host: me@admin.test, expect: bad-request}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin}
spec:
  action: DENY
  rules:
  - to: [{operation: {hosts: [admin.test]}}]
