description: ALLOW policies only ever add, so an allow-nothing policy takes nothing from the others.
workloads: {web: {}}
requests:
- from: [shop/reader, shop/writer, shop/other]
  to: web
  method: [GET, PUT, DELETE]
  expect: {verdict: deny, policy: none}
  except:
  - {from: shop/reader, method: GET, expect: {verdict: allow, policy: default/readers}}
  - {from: shop/writer, method: PUT, expect: {verdict: allow, policy: istio-system/writers}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: nothing}
spec: {}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: readers}
spec:
  selector: {matchLabels: {app: web}}
  rules:
  - from: [{source: {serviceAccounts: [shop/reader]}}]
    to: [{operation: {methods: [GET]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: writers, namespace: istio-system}
spec:
  rules:
  - from: [{source: {serviceAccounts: [shop/writer]}}]
    to: [{operation: {methods: [PUT]}}]
