description: Merging leaves two slashes of a path that has nothing else, so it gets past a DENY on the root.
mesh: {pathNormalization: {normalization: MERGE_SLASHES}}
workloads: {web: {}}
requests:
- {from: shop/client, to: web, path: [/, "/?a", /a//], expect: deny}
- {from: shop/client, to: web, path: [//, ///, "//?a"], expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-index}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/, /a/]}}]
