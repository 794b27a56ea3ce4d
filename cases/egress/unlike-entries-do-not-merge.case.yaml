description: A later ServiceEntry adds its ports to a host only if it has the same resolution. Otherwise they lead nowhere.
namespace: shop
workloads:
  api.vendor.test: {kind: external, ports: {80: http, 8080: http, 8081: http}}
requests:
- {from: shop/web, to: ["api.vendor.test:80", "api.vendor.test:8080"], expect: allow}
- {from: shop/web, to: "api.vendor.test:8081", expect: {verdict: no-route, status: 503}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: first, namespace: shop, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  hosts: [api.vendor.test]
  resolution: DNS
  ports: [{number: 80, name: http-80, protocol: HTTP}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: alike, namespace: shop, creationTimestamp: "2024-01-02T00:00:00Z"}
spec:
  hosts: [api.vendor.test]
  resolution: DNS
  ports: [{number: 8080, name: http-8080, protocol: HTTP}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: unlike, namespace: shop, creationTimestamp: "2024-01-03T00:00:00Z"}
spec:
  hosts: [api.vendor.test]
  resolution: NONE
  ports: [{number: 8081, name: http-8081, protocol: HTTP}]
