description: "Under auto mTLS a subset ignores its DestinationRule's top-level mode, until Istio 1.31."
namespace: shop
workloads:
  orders: {ports: {80: http, 81: http}}
requests:
- {from: shop/web, to: "orders:80", expect: allow, except: [{istio: ">=1.31.0", expect: refused}]}
- {from: shop/web, to: "orders:81", expect: refused}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: shop}
spec:
  mtls: {mode: STRICT}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: orders, namespace: shop}
spec:
  host: orders
  trafficPolicy: {tls: {mode: DISABLE}, portLevelSettings: [{port: {number: 80}, loadBalancer: {simple: ROUND_ROBIN}}]}
  subsets: [{name: all, labels: {app: orders}}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: orders, namespace: shop}
spec:
  hosts: [orders]
  http: [{route: [{destination: {host: orders, subset: all}}]}]
