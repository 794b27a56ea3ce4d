description: The host is whatever the caller wrote, so a Service's short names miss a rule on its full name.
namespace: shop
workloads: {orders: {}, any-host: {}}
requests:
- {from: [shop/web, unmeshed], to: orders, expect: deny}
- {from: [shop/web, unmeshed], to: orders, host: [orders, orders.shop, orders.shop.svc], expect: allow}
- {from: unmeshed, to: any-host, host: [orders, 198.51.100.10], expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: orders}
spec:
  selector: {matchLabels: {app: orders}}
  action: DENY
  rules:
  - to: [{operation: {hosts: [orders.shop.svc.cluster.local]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: any-host}
spec:
  selector: {matchLabels: {app: any-host}}
  action: DENY
  rules:
  - to: [{operation: {hosts: ["*"]}}]
