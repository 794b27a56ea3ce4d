description: "A host that is only assumed belongs to the gateway's namespace, so another namespace's DestinationRule does not apply to it."
namespace: shop
workloads:
  edge: {kind: gateway, namespace: depot, ports: {80: {protocol: http, targetPort: 8080}}}
  door: {kind: gateway, ports: {80: {protocol: http, targetPort: 8080}}}
  api.vendor.test: {kind: external, ports: {443: tls}}
requests:
- {from: unmeshed, via: "edge:80", to: api.vendor.test, protocol: http1, expect: {verdict: refused, status: 503}}
- {from: unmeshed, via: "door:80", to: api.vendor.test, protocol: http1, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: api, namespace: shop}
spec:
  host: api.vendor.test
  trafficPolicy: {tls: {mode: SIMPLE}}
