description: A gateway normalizes paths by the same mesh setting as a sidecar.
mesh: {pathNormalization: {normalization: MERGE_SLASHES}}
workloads:
  door: {kind: gateway, ports: {80: http, 443: https}}
  web: {}
requests:
- {from: unmeshed, via: ["door:80", "door:443"], to: web, path: [//admin, /a/../admin, /%61dmin], expect: {verdict: deny, at: door}}
- {from: unmeshed, via: ["door:80", "door:443"], to: web, path: [/%2Fadmin, /admin/], expect: allow}
- {from: unmeshed, via: ["door:80", "door:443"], to: web, path: /a%00, expect: {verdict: bad-request, status: 400, at: door}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: door}
spec:
  selector: {matchLabels: {app: door}}
  action: DENY
  rules:
  - to: [{operation: {paths: [/admin]}}]
