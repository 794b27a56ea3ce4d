description: A selector with no labels selects its whole namespace, as no selector does.
workloads:
  web: {namespace: shop}
  cart: {namespace: shop}
  ledger: {namespace: bank}
  tester: {namespace: lab}
requests:
- from: default/cli
  to: everywhere
  expect: deny
  except: [{to: tester, expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: nothing, namespace: shop}
spec:
  selector: {matchLabels: {}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: nothing, namespace: bank}
spec:
  selector: {}
