description: An allowed request counts once for each action that has a filter, however many policies there are.
workloads: {web: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: shop/web, to: everywhere, expect: allow}
stats:
  web: {"http.inbound_0.0.0.0_8080;.rbac.allowed": 3, tcp.rbac.allowed: 3}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: lab}
spec:
  action: AUDIT
  rules:
  - from: [{source: {namespaces: [lab]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-lab}
spec:
  action: DENY
  rules:
  - from: [{source: {namespaces: [lab]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-yard}
spec:
  action: DENY
  rules:
  - from: [{source: {namespaces: [yard]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: shop}
spec:
  rules:
  - from: [{source: {namespaces: [shop]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: everyone}
spec:
  rules:
  - {}
