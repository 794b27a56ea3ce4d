description: The fields of one operation must all hold, while two operations are alternatives that do not mix.
workloads: {web: {}}
requests:
- from: default/cli
  to: web
  protocol: [http1, http2]
  method: [GET, HEAD, POST, PUT]
  path: [/items, /prices, /orders]
  expect: deny
  except:
  - {method: [GET, HEAD], path: [/items, /prices], expect: allow}
  - {method: POST, path: /orders, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: shop}
spec:
  rules:
  - to:
    - operation: {methods: [GET, HEAD], paths: [/items, /prices]}
    - operation: {methods: [POST], paths: [/orders]}
