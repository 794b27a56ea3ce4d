description: Each way of a split is a probe of its own, so a canary that lacks the policy is found although it gets one request in a hundred.
namespace: shop
workloads: {door: {kind: gateway, ports: {80: http}}, stable: {}, canary: {}}
requests:
- {from: unmeshed, via: door, expect: allow}
- {from: unmeshed, via: door, to: stable, path: /admin, expect: {verdict: deny, at: stable}}
- {from: unmeshed, via: door, to: canary, path: /admin, expect: {verdict: allow, reaches: canary}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop}
spec:
  hosts: ["*"]
  gateways: [door]
  http:
  - route:
    - {destination: {host: stable}, weight: 99}
    - {destination: {host: canary}, weight: 1}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin}
spec:
  selector: {matchLabels: {app: stable}}
  action: DENY
  rules: [{to: [{operation: {paths: [/admin]}}]}]
