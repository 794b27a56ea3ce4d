description: "A STATIC ServiceEntry sends all of its address block to its own endpoints, and not to the host that was dialled."
namespace: shop
workloads:
  api.vendor.test: {kind: external, ip: 198.18.0.1, ports: {9000: tcp}}
  db.vendor.test: {kind: external, ip: 198.18.1.1, ports: {9000: tcp, 9001: tcp}}
requests:
- {from: shop/web, to: "api.vendor.test:9000", expect: allow}
- {from: shop/web, to: "db.vendor.test:9000", expect: no-route}
- {from: shop/web, to: "db.vendor.test:9001", expect: allow}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: api, namespace: shop}
spec:
  hosts: [api.vendor.test]
  resolution: STATIC
  ports: [{number: 9000, name: tcp-9000, protocol: TCP}]
  addresses: [198.18.0.0/16]
  endpoints: [{address: 198.18.0.1}]
