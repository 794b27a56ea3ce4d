description: A rule's port is the container's, whatever the Service or the Host header says.
namespace: shop
workloads:
  orders: {ports: {80: {protocol: http, targetPort: 8080}, 9000: http}}
requests:
- {from: unmeshed, to: "orders:80", expect: allow}
- {from: unmeshed, to: "orders:9000", expect: deny}
- {from: unmeshed, to: "orders:9000", host: "orders:8080", expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: closed-ports}
spec:
  action: DENY
  rules:
  - to: [{operation: {ports: ["80", "9000"]}}]
