description: A passthrough gateway that also originates TLS encrypts twice, after its policy has allowed the connection.
namespace: app
workloads:
  client: {}
  egress: {kind: gateway, namespace: istio-system, ports: {443: tls}}
  originated.vendor.test: {kind: external, ports: {443: tls}}
  plain.vendor.test: {kind: external, ports: {443: tls}}
requests:
- {from: client, via: "egress:443", to: plain.vendor.test, expect: allow}
- {from: client, via: "egress:443", to: originated.vendor.test, expect: {verdict: refused, at: originated.vendor.test}}
stats:
  egress: {tcp.rbac.allowed: 2, tcp.rbac.denied: 0}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: egress, namespace: istio-system}
spec:
  selector: {matchLabels: {app: egress}}
  rules:
  - when: [{key: connection.sni, values: ["*.vendor.test"]}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: originate, namespace: istio-system}
spec:
  host: originated.vendor.test
  trafficPolicy: {tls: {mode: SIMPLE}}
