description: A block holds callers and hosts by their addresses, less its exceptions. A pod is outside a block that excepts the private ranges.
namespace: shop
workloads:
  orders: {}
  stock: {}
  client: {}
  known: {ip: 10.1.2.3}
  open.example.test: {kind: external, ip: 203.0.113.7, ports: {443: tls}}
  inside.example.test: {kind: external, ip: 10.9.9.9, ports: {443: tls}}
  anywhere.example.test: {kind: external, ports: {443: tls}}
requests:
- {from: unmeshed, to: orders, ip: [203.0.113.7, "2001:db8:1::1"], expect: allow}
- {from: unmeshed, to: orders, ip: [203.0.113.130, 203.0.114.7, "2001:db8:2::1"], expect: {verdict: refused, at: orders}}
- {from: known, to: orders, expect: allow}
- {from: client, to: [open.example.test, anywhere.example.test], expect: allow}
- {from: client, to: [inside.example.test, stock, known], expect: {verdict: refused, at: client}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: offices}
spec:
  podSelector: {matchLabels: {app: orders}}
  ingress:
  - from:
    - ipBlock: {cidr: 203.0.113.0/24, except: [203.0.113.128/25]}
    - ipBlock: {cidr: "2001:db8:1::/48"}
    - ipBlock: {cidr: 10.1.0.0/16}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: internet}
spec:
  podSelector: {matchLabels: {app: client}}
  egress: [{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8]}}]}]
