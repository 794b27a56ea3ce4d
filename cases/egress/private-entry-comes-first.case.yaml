description: A TCP port without addresses goes to a ServiceEntry that is not exported everywhere, even if another is older.
workloads:
  api.vendor.test: {kind: external, ports: {9000: tcp}}
  db.vendor.test: {kind: external, ports: {9000: tcp}}
requests:
- {from: shop/web, to: db.vendor.test, expect: allow}
- {from: shop/web, to: api.vendor.test, expect: no-route}
- {from: other/web, to: api.vendor.test, expect: allow}
- {from: other/web, to: db.vendor.test, expect: no-route}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: api, namespace: shop, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  hosts: [api.vendor.test]
  resolution: DNS
  ports: [{number: 9000, name: tcp-9000, protocol: TCP}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: db, namespace: shop, creationTimestamp: "2024-01-02T00:00:00Z"}
spec:
  hosts: [db.vendor.test]
  resolution: DNS
  ports: [{number: 9000, name: tcp-9000, protocol: TCP}]
  exportTo: ["."]
