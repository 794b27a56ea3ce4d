description: An egress listener imports one port of a ServiceEntry, and a route to its other port imports that too.
namespace: shop
workloads:
  web: {}
  orders: {ports: {3306: tcp}}
  db.example.test: {kind: external, ports: {80: http, 7000: tcp}}
requests:
- {from: web, to: "orders:3306", expect: {reaches: "db.example.test:7000"}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: db}
spec:
  hosts: [db.example.test]
  ports: [{number: 80, name: http, protocol: HTTP}, {number: 7000, name: tcp, protocol: TCP}]
  resolution: DNS
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: default}
spec:
  egress:
  - {hosts: [./db.example.test], port: {number: 80, name: http, protocol: HTTP}}
  - {hosts: [./orders.shop.svc.cluster.local]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: orders}
spec: {hosts: [orders], tcp: [{route: [{destination: {host: db.example.test, port: {number: 7000}}}]}]}
