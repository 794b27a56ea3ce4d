description: An egress gateway's policy binds only traffic that crosses it, and a caller may go straight out instead.
namespace: app
workloads:
  client: {}
  egress: {kind: gateway, namespace: istio-system, ports: {443: tls}}
  api.rival.test: {kind: external, ports: {443: tls}}
requests:
- {from: client, via: "egress:443", to: api.rival.test, expect: {verdict: deny, at: egress}}
- {from: client, to: api.rival.test, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: egress, namespace: istio-system}
spec:
  selector: {matchLabels: {app: egress}}
