description: Dot segments cannot climb out of an allowed prefix, but by default an escaped slash hides them from Envoy.
workloads: {web: {}}
requests:
- {from: unmeshed, to: web, path: [/public/a, /private/../public/a, /public/a/../b], expect: allow}
- {from: unmeshed, to: web, path: [/public/../private, /public/%2e%2e/private, '/public/..\private', /public/..], expect: deny}
- {from: unmeshed, to: web, path: [/public/..%2Fprivate, /public/..%5Cprivate], expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: public}
spec:
  rules:
  - to: [{operation: {paths: ["/public/*"]}}]
