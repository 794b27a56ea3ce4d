description: Mesh settings come from the istio ConfigMap, with the case's own laid over them.
mesh: {pathNormalization: {normalization: MERGE_SLASHES}}
workloads: {web: {}}
requests:
- {from: north.test/ns/shop/sa/web, to: web, path: [/, /%2Fadmin], expect: allow}
- {from: north.test/ns/shop/sa/web, to: web, path: //admin, expect: deny}
- {from: cluster.local/ns/shop/sa/web, to: web, expect: refused}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: istio, namespace: istio-system}
data:
  mesh: |
    trustDomain: north.test
    pathNormalization: {normalization: DECODE_AND_MERGE_SLASHES}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/admin]}}]
