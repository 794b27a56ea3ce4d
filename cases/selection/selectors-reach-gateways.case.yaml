description: Selectors and namespace-wide policies also apply to a Gateway API gateway.
workloads:
  door: {kind: gateway, namespace: edge, labels: {gateway.networking.k8s.io/gateway-name: door, tier: public}, ports: {80: http}}
  web: {}
requests:
- {from: unmeshed, via: "door:80", to: web, path: /by-selector, expect: {verdict: deny, policy: edge/by-selector, at: door}}
- {from: unmeshed, via: "door:80", to: web, path: /by-namespace, expect: {verdict: deny, policy: edge/by-namespace, at: door}}
- {from: unmeshed, via: "door:80", to: web, path: /by-mesh, expect: {verdict: deny, policy: istio-system/by-mesh, at: door}}
- {from: unmeshed, via: "door:80", to: web, path: /by-other-selector, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-selector, namespace: edge}
spec:
  selector: {matchLabels: {tier: public}}
  action: DENY
  rules:
  - to: [{operation: {paths: [/by-selector]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-other-selector, namespace: edge}
spec:
  selector: {matchLabels: {tier: private}}
  action: DENY
  rules:
  - to: [{operation: {paths: [/by-other-selector]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-namespace, namespace: edge}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/by-namespace]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-mesh, namespace: istio-system}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/by-mesh]}}]
