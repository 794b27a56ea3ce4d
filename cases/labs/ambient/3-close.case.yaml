description: When ztunnel admits only the waypoint, nobody gets around it.
namespace: shop
include: pods.yaml
workloads: {web: {}, orders: {}, stock: {}, legacy: {kind: sidecar}}
requests:
- {from: web, to: orders, method: GET, expect: allow}
- {from: [web, legacy, unmeshed], to: orders, method: POST, expect: deny}
- {from: web, to: "orders:8080", direct: true, method: POST, expect: deny}
- {from: [shop/stranger, staging/waypoint], to: "orders:8080", direct: true, method: POST, expect: deny}
- {from: legacy, to: stock, expect: allow}
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: waypoint}
spec:
  gatewayClassName: istio-waypoint
  listeners: [{name: mesh, port: 15008, protocol: HBONE}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: readers}
spec:
  targetRefs: [{group: "", kind: Service, name: orders}]
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
    to: [{operation: {methods: [GET]}}]
