description: A route cannot lead to a Service that discoverySelectors leave out, even from that Service's own namespace.
mesh: {discoverySelectors: [{matchLabels: {discovered: "true"}}]}
workloads:
  orders: {namespace: shop}
  ledger: {namespace: bank}
requests:
- {from: bank/teller, to: orders, expect: allow}
- {from: bank/teller, to: orders, path: /ledger, expect: {verdict: no-route, status: 503}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {discovered: "true"}}
---
apiVersion: v1
kind: Namespace
metadata: {name: bank}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: orders, namespace: shop}
spec:
  hosts: [orders]
  http:
  - match: [{uri: {prefix: /ledger}}]
    route: [{destination: {host: ledger.bank.svc.cluster.local}}]
  - route: [{destination: {host: orders}}]
