description: The template operator {*} takes exactly one segment, which may not be empty.
workloads: {field: {}, not-field: {}}
requests:
- from: default/cli
  to: everywhere
  protocol: [http1, http2]
  path: [/users/7, /users/ana.b, /users/a%2Fb, "/users/7?tab=keys", /shops/1/items/2]
  expect: allow
  except: [{to: not-field, expect: deny}]
- from: default/cli
  to: everywhere
  protocol: [http1, http2]
  path: [/users, /users/, /users/7/, /users/7/keys, /Users/7, /x/users/7, /shops//items/2, /shops/1/2/items/3]
  expect: deny
  except: [{to: not-field, expect: allow}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: field}
spec:
  selector: {matchLabels: {app: field}}
  rules:
  - to: [{operation: {paths: ["/users/{*}", "/shops/{*}/items/{*}"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-field}
spec:
  selector: {matchLabels: {app: not-field}}
  rules:
  - to: [{operation: {notPaths: ["/users/{*}", "/shops/{*}/items/{*}"]}}]
