description: A gateway cannot route to a Service that is not exported to its namespace.
namespace: shop
workloads:
  edge.ingress: {kind: gateway, ports: {80: http, 9000: tcp}}
  near: {kind: gateway, ports: {80: http, 9000: tcp}}
requests:
- {from: unmeshed, via: "near:80", to: "orders:8080", expect: allow}
- {from: unmeshed, via: "near:9000", to: "orders:5432", expect: allow}
- {from: unmeshed, via: "edge:80", to: "orders:8080", expect: {verdict: no-route, status: 503, at: edge}}
- {from: unmeshed, via: "edge:9000", to: "orders:5432", expect: {verdict: no-route, at: edge}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders}
spec: {template: {metadata: {labels: {app: orders}}}}
---
apiVersion: v1
kind: Service
metadata: {name: orders, annotations: {networking.istio.io/exportTo: "."}}
spec: {selector: {app: orders}, ports: [{name: http, port: 8080}, {name: tcp, port: 5432}]}
