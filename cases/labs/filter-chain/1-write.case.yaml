description: A DENY on /admin* and an ALLOW on GET leave only the other GET requests.
namespace: shop
include: policies.yaml
workloads:
  web: {}
  orders: {ports: {8080: http, 9432: tcp}}
requests:
- {from: [web, unmeshed], to: "orders:8080", method: GET, path: [/, /v1/admin], expect: allow}
- {from: [web, unmeshed], to: "orders:8080", method: GET, path: [/admin, /admin/keys, /admins], expect: deny}
- {from: web, to: "orders:8080", method: [HEAD, DELETE], path: /, expect: deny}
- {from: web, to: "orders:8080", method: DELETE, path: /admin, expect: deny}
stats:
  orders:
    "http.inbound_0.0.0.0_8080;.rbac.allowed": 10
    "http.inbound_0.0.0.0_8080;.rbac.denied": 9
