description: Secure naming holds under each Service that leads to a port, not only the first.
namespace: shop
workloads: {orders: {impostor: shop/intruder}}
requests:
- {from: shop/web, to: orders, host: [orders, orders-canary], expect: refused}
- {from: unmeshed, to: orders, host: [orders, orders-canary], expect: allow}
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
metadata: {name: orders-canary}
spec: {selector: {app: orders}, ports: [{name: http, port: 80, targetPort: 8080}]}
