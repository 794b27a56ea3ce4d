description: A Host can name a Service's port that another Service keeps from being called by its number.
namespace: shop
requests:
- {from: shop/web, to: "orders:9000", host: admin, expect: allow}
- {from: shop/web, to: "orders:9000", host: nobody, expect: refused}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders}
spec:
  selector: {matchLabels: {app: orders}}
  template:
    metadata: {labels: {app: orders}}
    spec: {containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: orders}
spec: {selector: {app: orders}, ports: [{name: http, port: 9000, targetPort: 8081}]}
---
apiVersion: v1
kind: Service
metadata: {name: admin}
spec: {selector: {app: orders}, ports: [{name: http, port: 9000}]}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: strict}
spec: {mtls: {mode: STRICT}}
