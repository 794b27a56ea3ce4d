description: An SNI rule believes the caller, and binds only what crosses the gateway.
namespace: shop
workloads:
  web: {}
  billing: {}
  egress: {kind: gateway, namespace: istio-system, ports: {443: {protocol: tls, tls: PASSTHROUGH}}}
  api.vendor.test: {kind: external, ports: {443: tls}}
  api.rival.test: {kind: external, ports: {443: tls}}
requests:
- {from: web, via: "egress:443", to: api.vendor.test, expect: allow}
- {from: web, via: "egress:443", to: api.rival.test, expect: deny}
- {from: web, via: "egress:443", to: api.rival.test, sni: api.vendor.test, expect: allow}
- {from: web, to: api.rival.test, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: to-vendor, namespace: istio-system}
spec:
  selector: {matchLabels: {app: egress}}
  rules:
  - when: [{key: connection.sni, values: [api.vendor.test]}]
