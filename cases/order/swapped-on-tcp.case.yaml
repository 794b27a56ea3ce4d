description: When both filters would deny a connection, the first in the chain gets the credit.
workloads:
  usual: {ports: {5432: tcp}}
  swapped: {chain: [ALLOW, DENY], ports: {5432: tcp}}
requests:
- {from: shop/web, to: everywhere, expect: {verdict: allow, policy: default/shop}}
- {from: shop/intern, to: everywhere, expect: {verdict: deny, policy: default/no-interns}}
- {from: lab/intern, to: usual, expect: {verdict: deny, policy: default/no-interns}}
- {from: lab/intern, to: swapped, expect: {verdict: deny, policy: none}}
stats:
  usual: {tcp.rbac.allowed: 2, tcp.rbac.denied: 2}
  swapped: {tcp.rbac.allowed: 3, tcp.rbac.denied: 2}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-interns}
spec:
  action: DENY
  rules:
  - from: [{source: {principals: ["*/sa/intern"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: shop}
spec:
  rules:
  - from: [{source: {namespaces: [shop]}}]
