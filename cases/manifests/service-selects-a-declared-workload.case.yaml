description: A workload that only the case declares takes the ports of the Services that select it, so a policy sees their target ports.
namespace: shop
workloads: {orders: {}, stock: {}}
requests:
- {from: unmeshed, to: "orders:8080", expect: allow}
- {from: unmeshed, to: "stock:8080", expect: deny}
---
apiVersion: v1
kind: Service
metadata: {name: orders}
spec:
  selector: {app: orders}
  ports: [{name: http, port: 8080, targetPort: 3000}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: shut}
spec:
  action: DENY
  rules: [{to: [{operation: {ports: ["8080"]}}]}]
