description: An ALLOW rule with an HTTP field admits nothing on TCP, even on a port that it names.
namespace: shop
workloads:
  web: {}
  orders: {ports: {8080: http, 9432: tcp}}
requests:
- {from: web, to: "orders:8080", method: GET, expect: allow}
- {from: web, to: "orders:9432", expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: reads}
spec:
  action: ALLOW
  rules:
  - to: [{operation: {methods: [GET], ports: ["8080", "9432"]}}]
