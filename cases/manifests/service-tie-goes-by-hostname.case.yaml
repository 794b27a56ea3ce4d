# A tie goes by the full host, where a dash sorts before a dot. See `SetServiceTargets` in
# istio/pilot/pkg/model/context.go.
description: Of two Services made in one second, orders-headless comes before orders and sets the protocol.
requests:
- {from: unmeshed, to: "orders:80", method: GET, expect: deny}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio-injection: enabled}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders, namespace: shop}
spec:
  selector: {matchLabels: {app: orders}}
  template:
    metadata: {labels: {app: orders}}
    spec: {containers: [{name: main, image: example.test/app}], serviceAccountName: orders}
---
apiVersion: v1
kind: Service
metadata: {name: orders, namespace: shop, creationTimestamp: "2025-01-01T00:00:00Z"}
spec:
  selector: {app: orders}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: orders-headless, namespace: shop, creationTimestamp: "2025-01-01T00:00:00Z"}
spec:
  clusterIP: None
  selector: {app: orders}
  ports: [{name: tcp-peer, port: 8080}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: reads, namespace: shop}
spec:
  rules: [{to: [{operation: {methods: [GET]}}]}]
