description: The caller's sidecar refuses a server that has another account's certificate.
namespace: shop
workloads:
  web: {}
  cron: {kind: unmeshed}
  orders: {}
  payments: {impostor: shop/reports}
requests:
- {from: web, to: orders, expect: {verdict: allow, status: 200}}
- {from: web, to: payments, expect: {verdict: refused, status: 503}}
