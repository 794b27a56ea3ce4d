description: A gateway that reads HTTP sends plaintext on unless a DestinationRule originates TLS, and a TLS host refuses it.
namespace: app
workloads:
  client: {}
  egress: {kind: gateway, namespace: istio-system, ports: {80: http}}
  originated.vendor.test: {kind: external, ports: {443: tls}}
  forgotten.vendor.test: {kind: external, ports: {80: http, 443: tls}}
requests:
- {from: client, via: "egress:80", to: originated.vendor.test, method: GET, expect: allow}
- {from: client, via: "egress:80", to: "forgotten.vendor.test:443", method: GET, expect: {verdict: refused, at: forgotten.vendor.test}}
- {from: client, via: "egress:80", to: "forgotten.vendor.test:80", method: GET, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: originate, namespace: istio-system}
spec:
  host: originated.vendor.test
  trafficPolicy: {tls: {mode: SIMPLE}}
