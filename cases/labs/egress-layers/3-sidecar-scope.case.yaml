description: A Sidecar's scope alone stops no call.
namespace: shop
workloads:
  web: {}
  orders: {}
  billing: {}
  api.rival.test: {kind: external, ports: {443: tls}}
requests:
- {from: web, to: [orders, billing, api.rival.test], expect: allow}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: web}
spec:
  workloadSelector: {labels: {app: web}}
  egress: [{hosts: [./orders.shop.svc.cluster.local]}]
