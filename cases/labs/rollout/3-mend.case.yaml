description: Health checks and scrapers get rules of their own, which open nothing else.
namespace: shop
include: orders.yaml
workloads:
  web: {}
  billing: {}
  balancer: {kind: unmeshed}
  prometheus: {kind: unmeshed, namespace: monitoring}
  orders: {ports: {8080: http, 9090: http}}
requests:
- {from: web, to: "orders:8080", method: [GET, POST], path: /cart, expect: allow}
- {from: billing, to: "orders:8080", path: /cart, expect: deny}
- {from: balancer, to: "orders:8080", path: /healthz, expect: allow}
- {from: prometheus, to: "orders:9090", direct: true, path: /metrics, expect: allow}
- {from: balancer, to: "orders:8080", path: [/cart, /metrics, /healthz/debug, /cart/healthz], expect: deny}
- {from: balancer, to: "orders:8080", method: [POST, DELETE], path: /healthz, expect: deny}
- {from: prometheus, to: "orders:9090", direct: true, path: [/debug, /healthz, /metrics/debug, /debug/metrics], expect: deny}
- {from: prometheus, to: "orders:9090", direct: true, method: [POST, DELETE], path: /metrics, expect: deny}
