description: A DENY that names only a method also cuts every TCP port.
namespace: shop
workloads:
  web: {}
  orders: {ports: {8080: http, 9432: tcp}}
requests:
- {from: web, to: "orders:8080", method: GET, expect: allow}
- {from: web, to: "orders:8080", method: POST, expect: deny}
- {from: web, to: "orders:9432", expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-writes}
spec:
  action: DENY
  rules:
  - to: [{operation: {methods: [POST]}}]
