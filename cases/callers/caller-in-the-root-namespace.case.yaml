description: For a caller in the root namespace, the Service's own DestinationRule comes before the root's, unless the root's is private.
namespace: shop
workloads:
  door: {kind: gateway, namespace: istio-system}
  orders: {}
  cart: {}
  stock: {}
requests:
- {from: unmeshed, via: door, to: orders, expect: refused}
- {from: unmeshed, via: door, to: [cart, stock], expect: allow}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default}
spec: {mtls: {mode: STRICT}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: all, namespace: istio-system}
spec: {host: "*.local", trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: cart, namespace: istio-system}
spec: {host: cart.shop.svc.cluster.local, exportTo: [.], trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: orders}
spec: {host: orders, trafficPolicy: {tls: {mode: DISABLE}}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: cart}
spec: {host: cart, trafficPolicy: {tls: {mode: DISABLE}}}
