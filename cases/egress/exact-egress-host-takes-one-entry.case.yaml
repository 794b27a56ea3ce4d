description: "A Sidecar that lists only exact hosts gets every ServiceEntry for a host, but from Istio 1.31 only the oldest."
namespace: shop
mesh:
  outboundTrafficPolicy: {mode: REGISTRY_ONLY}
workloads:
  api.vendor.test: {kind: external, ip: 198.18.0.1, ports: {80: http, 8080: http}}
requests:
- {from: shop/web, to: "api.vendor.test:80", expect: allow}
- {from: shop/web, to: "api.vendor.test:8080", expect: allow, except: [{istio: ">=1.31.0", expect: refused}]}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: older, namespace: shop, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  hosts: [api.vendor.test]
  resolution: DNS
  ports: [{number: 80, name: http-80, protocol: HTTP}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: newer, namespace: shop, creationTimestamp: "2024-01-02T00:00:00Z"}
spec:
  hosts: [api.vendor.test]
  resolution: DNS
  ports: [{number: 8080, name: http-8080, protocol: HTTP}]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: default, namespace: shop}
spec:
  egress: [{hosts: [./api.vendor.test]}]
