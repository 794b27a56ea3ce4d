description: A sidecar routes HTTP by Host. Another Service's name leads to that Service, and an unknown name goes out in plaintext, past a DENY on identity.
namespace: shop
workloads:
  orders: {ports: {8080: http, 7000: auto}}
  stock: {ports: {8080: http, 7000: auto}}
requests:
- {from: lab/notebook, to: "orders:8080", host: [orders.shop, "ORDERS.shop.svc.cluster.local.:8080"], expect: deny}
- {from: lab/notebook, to: "orders:8080", host: orders.example.test, expect: allow}
- {from: lab/notebook, to: "orders:8080", host: stock.shop, expect: {verdict: no-route, status: 200}}
- {from: lab/notebook, to: "stock:8080", host: orders.shop, expect: {verdict: deny, at: orders}}
# A sniffed port goes by the address that was dialled.
- {from: lab/notebook, to: "orders:7000", host: [orders.example.test, stock.shop], expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-lab}
spec:
  selector: {matchLabels: {app: orders}}
  action: DENY
  rules: [{from: [{source: {namespaces: [lab]}}]}]
