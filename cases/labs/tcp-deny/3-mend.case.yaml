description: A DENY that names its HTTP port leaves the TCP port alone.
namespace: shop
include: no-writes.yaml
workloads:
  web: {}
  orders: {ports: {8080: http, 9432: tcp}}
requests:
- {from: [web, unmeshed], to: "orders:8080", method: [GET, PUT], expect: allow}
- {from: [web, unmeshed], to: "orders:8080", method: POST, path: [/, /refunds], expect: deny}
- {from: [web, unmeshed], to: "orders:9432", expect: allow}
