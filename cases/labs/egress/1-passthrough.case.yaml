description: A passthrough gateway sees no identity.
namespace: shop
workloads:
  web: {}
  billing: {}
  egress: {kind: gateway, namespace: istio-system, ports: {443: {protocol: tls, tls: PASSTHROUGH}}}
  api.vendor.test: {kind: external, ports: {443: tls}}
requests:
- {from: [web, billing], via: "egress:443", to: api.vendor.test, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: to-vendor, namespace: istio-system}
spec:
  selector: {matchLabels: {app: egress}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
