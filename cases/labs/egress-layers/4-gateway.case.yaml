description: An egress gateway's policy applies only to the calls that cross it.
namespace: shop
workloads:
  web: {}
  egress: {kind: gateway, namespace: istio-system, ports: {443: {protocol: tls, tls: PASSTHROUGH}}}
  api.vendor.test: {kind: external, ports: {443: tls}}
  api.rival.test: {kind: external, ports: {443: tls}}
requests:
- {from: web, via: "egress:443", to: api.vendor.test, expect: allow}
- {from: web, via: "egress:443", to: api.rival.test, expect: deny}
- {from: web, to: api.rival.test, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: to-vendor, namespace: istio-system}
spec:
  selector: {matchLabels: {app: egress}}
  rules:
  - when: [{key: connection.sni, values: [api.vendor.test]}]
