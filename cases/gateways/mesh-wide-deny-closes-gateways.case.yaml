description: A mesh-wide allow-nothing closes gateways too, so each hop needs its own ALLOW, and the last one is named.
workloads:
  opened: {kind: gateway, namespace: edge, ports: {80: http}}
  forgotten: {kind: gateway, namespace: edge, ports: {80: http}}
  web: {}
  ledger: {}
requests:
- {from: unmeshed, via: "forgotten:80", to: [web, ledger], expect: {verdict: deny, policy: none, at: forgotten}}
- {from: unmeshed, via: "opened:80", to: ledger, expect: {verdict: deny, policy: none, at: ledger}}
- {from: unmeshed, via: "opened:80", to: web, expect: {verdict: allow, policy: default/web}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: nothing, namespace: istio-system}
spec: {}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: opened, namespace: edge}
spec:
  selector: {matchLabels: {app: opened}}
  rules:
  - {}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  rules:
  - from: [{source: {namespaces: [edge]}}]
