description: DENY is read first, and then a request needs an ALLOW.
namespace: shop
include: policies.yaml
workloads:
  web: {}
  orders: {ports: {8080: http, 9432: tcp}}
requests:
- {from: web, to: "orders:8080", method: GET, path: /products, expect: allow}
- {from: web, to: "orders:8080", method: POST, path: /products, expect: deny}
- {from: web, to: "orders:8080", method: GET, path: [/admin/users, /administrator], expect: deny}
