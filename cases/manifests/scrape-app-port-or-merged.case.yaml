description: An unmeshed scraper cannot reach the application's port under STRICT, but reads the merged metrics on 15020 whatever the policies say.
namespace: shop
requests:
- {from: unmeshed, to: "orders:8080", direct: true, path: /metrics, expect: blocked}
- {from: unmeshed, to: "orders:15020", direct: true, path: /stats/prometheus, expect: allow}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders, namespace: shop}
spec:
  selector: {matchLabels: {app: orders}}
  template:
    metadata: {labels: {app: orders}, annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}}
    spec:
      serviceAccountName: orders
      containers:
      - name: app
        image: app
---
apiVersion: v1
kind: Service
metadata: {name: orders, namespace: shop}
spec:
  selector: {app: orders}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: strict, namespace: shop}
spec:
  mtls: {mode: STRICT}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: web-only, namespace: shop}
spec:
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
