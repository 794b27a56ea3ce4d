description: Of two Services with one port number, the second goes by its container port, and `everywhere` reaches both.
namespace: shop
requests:
- from: shop/web
  to: everywhere
  expect: deny
  except: [{to: "orders:9090", expect: allow}]
stats:
  orders: {"http.inbound_0.0.0.0_9090;.rbac.allowed": 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders}
spec: {template: {metadata: {labels: {app: orders}}}}
---
apiVersion: v1
kind: Service
metadata: {name: orders}
spec: {selector: {app: orders}, ports: [{name: http, port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: Service
metadata: {name: admin}
spec: {selector: {app: orders}, ports: [{name: http, port: 80, targetPort: 9090}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: admin-port}
spec:
  rules:
  - from: [{source: {namespaces: [shop]}}]
    to: [{operation: {ports: ["9090"]}}]
