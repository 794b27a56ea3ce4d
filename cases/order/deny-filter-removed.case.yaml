description: Without the DENY filter, what it stopped gets through wherever an ALLOW covers it.
workloads:
  intact: {ports: {8080: http, 5432: tcp}}
  edited: {chain: [ALLOW], ports: {8080: http, 5432: tcp}}
requests:
- from: [shop/web, shop/intern, lab/web]
  to: everywhere
  expect: {verdict: allow, policy: default/shop}
  except:
  - {from: shop/intern, to: intact, expect: {verdict: deny, policy: default/no-interns}}
  - {from: lab/web, expect: {verdict: deny, policy: none}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-interns}
spec:
  action: DENY
  rules:
  - from: [{source: {serviceAccounts: [shop/intern]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: shop}
spec:
  rules:
  - from: [{source: {namespaces: [shop]}}]
