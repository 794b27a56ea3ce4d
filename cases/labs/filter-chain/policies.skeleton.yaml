# Replace each TODO. A rule has this shape:
#   - to: [{operation: {FIELD: [VALUE, ...]}}]
# Its fields are hosts, ports, methods and paths. A value may end in *.
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: deny-admin}
spec:
  action: TODO
  rules:
  - to: [{operation: {TODO}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: allow-get}
spec:
  action: TODO
  rules:
  - to: [{operation: {TODO}}]
