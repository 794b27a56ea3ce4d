description: Only the request is normalized, so a policy path with a dot segment or an escaped letter matches nothing.
workloads: {web: {}}
requests:
- {from: unmeshed, to: web, path: [/a/../admin, /admin, /%74ools, /tools], expect: allow}
- {from: unmeshed, to: web, path: [/my%20files, /a/../my%20files], expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: hidden}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/a/../admin, /%74ools, /my%20files]}}]
