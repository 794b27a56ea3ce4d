description: ztunnel knows a ServiceEntry by its address, and has no way to a port that the entry does not list.
namespace: shop
workloads:
  db.vendor.test: {kind: external, ip: 198.18.1.1, ports: {80: http, 3306: tcp}}
requests:
- {from: shop/web, to: "db.vendor.test:3306", expect: allow}
- {from: shop/web, to: "db.vendor.test:80", expect: no-route}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio.io/dataplane-mode: ambient}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: db}
spec:
  hosts: [db.vendor.test]
  addresses: [198.18.1.1]
  endpoints: [{address: 198.18.1.1}]
  ports: [{name: tcp, number: 3306, protocol: TCP}]
  resolution: STATIC
