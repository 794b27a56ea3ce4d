description: ztunnel takes a ServiceEntry's name, address and block for the entry alone, and closes the ports that it does not list.
namespace: shop
workloads:
  web: {}
  api.vendor.test: {kind: external, ports: {80: http, 9000: tcp}}
  db.vendor.test: {kind: external, ip: 198.18.1.1, ports: {3306: tcp, 9000: tcp}}
  kept.vendor.test: {kind: external, ip: 198.18.2.1, ports: {3306: tcp, 9000: tcp}}
requests:
- {from: web, to: ["api.vendor.test:80", "db.vendor.test:3306", "kept.vendor.test:3306"], expect: allow}
- {from: web, to: ["api.vendor.test:9000", "db.vendor.test:9000"], expect: no-route}
- {from: web, to: "kept.vendor.test:9000", expect: allow}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio.io/dataplane-mode: ambient}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: api}
spec: {hosts: [api.vendor.test], resolution: DNS, ports: [{name: http, number: 80, protocol: HTTP}]}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: db}
spec:
  hosts: [db.vendor.test]
  addresses: [198.18.1.0/24]
  resolution: STATIC
  endpoints: [{address: 198.18.1.1}]
  ports: [{name: tcp, number: 3306, protocol: TCP}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: kept}
spec: {hosts: [kept.vendor.test], addresses: [198.18.2.1], resolution: NONE, ports: [{name: tcp, number: 3306, protocol: TCP}]}
