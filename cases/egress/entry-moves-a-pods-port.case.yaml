description: A TCP ServiceEntry with no address takes a direct call to a pod too, and moves it to its `targetPort`.
namespace: shop
workloads: {orders: {ports: {8080: tcp}}}
requests:
- {from: shop/web, to: "orders:9000", direct: true, protocol: tcp, expect: deny}
- {from: shop/web, to: "orders:9001", direct: true, protocol: tcp, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: vendor}
spec: {hosts: [vendor.test], resolution: NONE, ports: [{name: tcp, number: 9000, protocol: TCP, targetPort: 3306}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-database}
spec: {action: DENY, rules: [{to: [{operation: {ports: ["3306"]}}]}]}
