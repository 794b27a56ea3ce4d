description: A caller that sends plaintext checks no server.
namespace: shop
workloads:
  web: {}
  cron: {kind: unmeshed}
  orders: {}
  payments: {impostor: shop/reports}
requests:
- {from: [cron, web], to: payments, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: payments}
spec:
  host: payments
  trafficPolicy: {tls: {mode: DISABLE}}
