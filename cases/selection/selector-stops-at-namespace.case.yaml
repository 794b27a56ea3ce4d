description: A selector reaches only its own namespace, unless the policy is in the root namespace.
workloads:
  web.shop: {labels: {app: web}}
  web.bank: {labels: {app: web}}
  cart.shop: {labels: {app: cart}}
requests:
- from: default/cli
  to: [web.shop, web.bank, cart.shop]
  path: [/by-shop, /by-root]
  expect: allow
  except:
  - {to: web.shop, path: /by-shop, expect: {verdict: deny, policy: shop/web}}
  - {to: [web.shop, web.bank], path: /by-root, expect: {verdict: deny, policy: istio-system/web}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  action: DENY
  rules:
  - to: [{operation: {paths: [/by-shop]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: web, namespace: istio-system}
spec:
  selector: {matchLabels: {app: web}}
  action: DENY
  rules:
  - to: [{operation: {paths: [/by-root]}}]
