description: A Sidecar's egress listener for one port hides, on that port, what its other listeners import.
namespace: shop
workloads:
  orders: {ports: {8080: http, 8081: http}}
  cart: {}
requests:
- {from: shop/web, to: "orders:8080", expect: refused}
- {from: shop/web, to: ["orders:8081", cart], expect: allow}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default}
spec: {mtls: {mode: STRICT}}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: default}
spec:
  egress:
  - port: {number: 8080, protocol: HTTP, name: http}
    hosts: [./cart.shop.svc.cluster.local]
  - hosts: ["*/*"]
