description: Of two rules for one issuer, that of the workload's namespace verifies the token, so the root namespace's has no effect.
workloads: {keeps: {namespace: shop}, removes: {namespace: bank}}
tokens:
  shop: {claims: {iss: shop.example.test, sub: ana}}
  bank: {claims: {iss: bank.example.test, sub: ana}}
requests:
- {from: default/cli, to: keeps, token: shop, expect: {verdict: allow, received: {headers: {authorization: {present: true}}}}}
- {from: default/cli, to: keeps, token: bank, expect: {verdict: allow, received: {headers: {authorization: {present: true}}}}}
- {from: default/cli, to: removes, token: [shop, bank], expect: {verdict: allow, received: {headers: {authorization: {present: false}}}}}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: a, namespace: istio-system}
spec:
  jwtRules:
  - {issuer: shop.example.test}
  - {issuer: bank.example.test, forwardOriginalToken: true}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: b, namespace: shop}
spec:
  jwtRules: [{issuer: shop.example.test, forwardOriginalToken: true}]
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: b, namespace: bank}
spec:
  jwtRules: [{issuer: bank.example.test}]
