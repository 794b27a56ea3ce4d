description: Of ServiceEntries for one host in several namespaces, a sidecar takes those of its own, or else of the oldest.
mesh: {outboundTrafficPolicy: {mode: REGISTRY_ONLY}}
workloads:
  api.vendor.test: {kind: external, ports: {80: http, 8080: http}}
requests:
- {from: [shop/web, other/web], to: "api.vendor.test:80", expect: allow}
- {from: [shop/web, other/web], to: "api.vendor.test:8080", expect: refused}
- {from: depot/web, to: "api.vendor.test:80", expect: refused}
- {from: depot/web, to: "api.vendor.test:8080", expect: allow}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: vendor, namespace: shop, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  hosts: [api.vendor.test]
  resolution: DNS
  ports: [{number: 80, name: http-80, protocol: HTTP}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: vendor, namespace: depot, creationTimestamp: "2024-01-02T00:00:00Z"}
spec:
  hosts: [api.vendor.test]
  resolution: DNS
  ports: [{number: 8080, name: http-8080, protocol: HTTP}]
