description: AUDIT runs before DENY and ALLOW, so it marks what they stop, and never takes their credit.
workloads: {web: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: shop/intern, to: everywhere, expect: {verdict: allow, policy: default/shop, audit: true}}
- {from: lab/intern, to: everywhere, expect: {verdict: deny, policy: default/no-lab, audit: true}}
- {from: bank/intern, to: everywhere, expect: {verdict: deny, policy: none, audit: true}}
- {from: lab/web, to: everywhere, expect: {verdict: deny, policy: default/no-lab, audit: false}}
stats:
  web: {"http.inbound_0.0.0.0_8080;.rbac.allowed": 7, "http.inbound_0.0.0.0_8080;.rbac.denied": 3, tcp.rbac.allowed: 7, tcp.rbac.denied: 3}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: interns}
spec:
  action: AUDIT
  rules:
  - from: [{source: {principals: ["*/sa/intern"]}}]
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
metadata: {name: shop}
spec:
  rules:
  - from: [{source: {namespaces: [shop]}}]
