description: A waypoint to which its ServiceEntry is not exported still resolves a DNS name, with no DestinationRule, but gets no static endpoints.
namespace: shop
workloads:
  api.vendor.test: {kind: external, ports: {80: http}}
  pay.vendor.test: {kind: external, ports: {80: http, 443: tls}}
  db.vendor.test: {kind: external, ip: 198.18.1.1, ports: {80: http}}
requests:
- {from: shop/web, to: api.vendor.test, expect: allow}
- {from: shop/web, to: "pay.vendor.test:80", expect: {verdict: refused, at: pay.vendor.test}}
- {from: shop/web, to: db.vendor.test, expect: {verdict: no-route, status: 503}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint, istio.io/use-waypoint-namespace: egress}}
---
apiVersion: v1
kind: Namespace
metadata: {name: egress, labels: {istio.io/dataplane-mode: ambient}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: waypoint, namespace: egress}
spec:
  gatewayClassName: istio-waypoint
  listeners: [{name: mesh, port: 15008, protocol: HBONE, allowedRoutes: {namespaces: {from: All}}}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: api}
spec:
  hosts: [api.vendor.test]
  exportTo: [.]
  resolution: DNS
  ports: [{number: 80, name: http, protocol: HTTP}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: pay}
spec:
  hosts: [pay.vendor.test]
  exportTo: [.]
  resolution: DNS
  ports: [{number: 80, name: http, protocol: HTTP, targetPort: 443}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: pay}
spec:
  host: pay.vendor.test
  trafficPolicy: {tls: {mode: SIMPLE}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: db}
spec:
  hosts: [db.vendor.test]
  exportTo: [.]
  resolution: STATIC
  endpoints: [{address: 198.18.1.1}]
  ports: [{number: 80, name: http, protocol: HTTP}]
