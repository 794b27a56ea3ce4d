description: A field and its negation together match what the first lists and the second does not.
workloads: {web: {}}
requests:
- from: [shop/web, shop/intern, lab/web]
  to: web
  path: [/api/items, /api/debug, /api/debugger, /home]
  headers: {x-plan: [paid-year, paid-lapsed, free]}
  expect: deny
  except:
  - {from: shop/web, path: [/api/items, /api/debugger], headers: {x-plan: paid-year}, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: api}
spec:
  rules:
  - from: [{source: {principals: ["cluster.local/ns/shop/sa/*"], notPrincipals: ["*/sa/intern"]}}]
    to: [{operation: {paths: ["/api/*"], notPaths: [/api/debug]}}]
    when: [{key: "request.headers[x-plan]", values: ["paid-*"], notValues: [paid-lapsed]}]
