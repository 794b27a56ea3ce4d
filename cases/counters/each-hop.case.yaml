description: A gateway and the workload behind it count for themselves, the gateway under an outbound name.
workloads:
  door: {kind: gateway, ports: {80: {protocol: http, targetPort: 8080}}}
  web: {}
requests:
- {from: unmeshed, via: "door:80", to: web, expect: allow}
- {from: unmeshed, via: "door:80", to: web, path: /admin, expect: {verdict: deny, at: door}}
- {from: unmeshed, via: "door:80", to: web, method: [PUT, POST], expect: {verdict: deny, at: web}}
stats:
  door: {"http.outbound_0.0.0.0_8080;.rbac.allowed": 3, "http.outbound_0.0.0.0_8080;.rbac.denied": 1}
  web: {"http.inbound_0.0.0.0_8080;.rbac.allowed": 1, "http.inbound_0.0.0.0_8080;.rbac.denied": 2}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: door}
spec:
  selector: {matchLabels: {app: door}}
  action: DENY
  rules:
  - to: [{operation: {paths: [/admin]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  rules:
  - to: [{operation: {methods: [GET]}}]
