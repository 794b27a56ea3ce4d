description: "The egress host `~/*` imports nothing, and from Istio 1.31 it also takes away what the other hosts import."
namespace: shop
workloads:
  orders: {}
requests:
- {from: shop/web, to: orders, expect: allow, except: [{istio: ">=1.31.0", expect: refused}]}
- {from: depot/web, to: orders, expect: allow}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: shop}
spec:
  mtls: {mode: STRICT}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: default, namespace: shop}
spec:
  egress: [{hosts: ["~/*", "./*"]}]
