description: When two Service ports swap their targets, a rule for one number guards calls made to the other.
workloads:
  web: {ports: {8080: {protocol: http, targetPort: 9090}, 9090: {protocol: http, targetPort: 8080}}}
requests:
- {from: shop/web, to: "web:9090", expect: deny}
- {from: shop/web, to: "web:8080", expect: allow}
# A sidecar routes HTTP by Host, so it takes a pod's port for the Service port of that number.
- {from: shop/web, to: "web:8080", direct: true, expect: allow}
- {from: shop/web, to: "web:9090", direct: true, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-8080}
spec:
  action: DENY
  rules:
  - to: [{operation: {ports: ["8080"]}}]
