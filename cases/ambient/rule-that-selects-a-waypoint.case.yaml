description: A waypoint ignores a DestinationRule with a `workloadSelector` for its own services, even one that selects it.
namespace: shop
workloads:
  api.vendor.test: {kind: external, ports: {80: http, 443: tls}}
  pay.vendor.test: {kind: external, ports: {80: http, 443: tls}}
requests:
- {from: shop/web, to: "api.vendor.test:80", expect: {verdict: refused, at: api.vendor.test}}
- {from: shop/web, to: "pay.vendor.test:80", expect: allow}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: waypoint}
spec:
  gatewayClassName: istio-waypoint
  listeners: [{name: mesh, port: 15008, protocol: HBONE}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: vendor}
spec:
  hosts: [api.vendor.test, pay.vendor.test]
  resolution: DNS
  ports: [{number: 80, name: http, protocol: HTTP, targetPort: 443}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: api}
spec:
  host: api.vendor.test
  workloadSelector: {matchLabels: {gateway.networking.k8s.io/gateway-name: waypoint}}
  trafficPolicy: {tls: {mode: SIMPLE}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: pay}
spec:
  host: pay.vendor.test
  trafficPolicy: {tls: {mode: SIMPLE}}
