description: A DestinationRule's subjectAltNames replace the identity that the caller expects.
namespace: shop
workloads:
  web: {}
  cron: {kind: unmeshed}
  orders: {}
  payments: {impostor: shop/reports}
requests:
- {from: web, to: payments, expect: allow}
- {from: web, to: orders, expect: refused}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: everything}
spec:
  host: "*.shop.svc.cluster.local"
  trafficPolicy:
    tls: {mode: ISTIO_MUTUAL, subjectAltNames: ["spiffe://cluster.local/ns/shop/sa/reports"]}
