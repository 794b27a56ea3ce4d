apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-writes}
spec:
  action: DENY
  rules:
  - to: [{operation: {methods: [POST], ports: ["8080"]}}]
