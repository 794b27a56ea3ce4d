description: The first ALLOW shuts out health checks and scrapers, but not from the merged metrics.
namespace: shop
workloads:
  web: {}
  balancer: {kind: unmeshed}
  prometheus: {kind: unmeshed, namespace: monitoring}
  orders: {ports: {8080: http, 9090: http}}
requests:
- {from: web, to: "orders:8080", path: /cart, expect: allow}
- {from: balancer, to: "orders:8080", path: /healthz, expect: deny}
- {from: prometheus, to: "orders:9090", direct: true, path: /metrics, expect: deny}
- {from: prometheus, to: "orders:15020", direct: true, path: /stats/prometheus, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: orders}
spec:
  selector: {matchLabels: {app: orders}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
