description: Each action is one filter, and each filter counts every request that it sees.
namespace: shop
include: policies.yaml
workloads:
  web: {}
  orders: {ports: {8080: http, 9432: tcp}, filters: filters.yaml}
requests:
- {from: web, to: "orders:8080", method: GET, path: /products, expect: allow}
- {from: web, to: "orders:8080", method: POST, path: /products, expect: deny}
- {from: web, to: "orders:8080", method: GET, path: [/admin/users, /administrator], expect: deny}
stats:
  orders:
    "http.inbound_0.0.0.0_8080;.rbac.allowed": 3
    "http.inbound_0.0.0.0_8080;.rbac.denied": 3
