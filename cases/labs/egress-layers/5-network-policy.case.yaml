description: A NetworkPolicy makes the gateway the only way out, with a sidecar or without.
namespace: shop
workloads:
  web: {}
  cron: {kind: unmeshed}
  egress: {kind: gateway, namespace: istio-system, ports: {443: {protocol: tls, tls: PASSTHROUGH}}}
  api.vendor.test: {kind: external, ports: {443: tls}}
  api.rival.test: {kind: external, ports: {443: tls}}
requests:
- {from: web, via: "egress:443", to: api.vendor.test, expect: allow}
- {from: web, via: "egress:443", to: api.rival.test, expect: deny}
- {from: [web, cron], to: api.rival.test, expect: refused}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: to-vendor, namespace: istio-system}
spec:
  selector: {matchLabels: {app: egress}}
  rules:
  - when: [{key: connection.sni, values: [api.vendor.test]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: stay-inside}
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress: [{to: [{namespaceSelector: {}}]}]
