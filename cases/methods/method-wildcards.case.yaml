description: Methods take stars like any other string, and a lower-case one in a policy matches no ordinary request.
workloads: {prefix: {}, suffix: {}, present: {}, lower-case: {}}
requests:
- from: default/cli
  to: everywhere
  method: [GET, POST, PUT, PATCH, DELETE]
  expect: deny
  except:
  - {to: prefix, method: [POST, PUT, PATCH], expect: allow}
  - {to: suffix, method: [GET, POST, PUT], expect: allow}
  - {to: present, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: prefix}
spec:
  selector: {matchLabels: {app: prefix}}
  rules:
  - to: [{operation: {methods: ["P*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: suffix}
spec:
  selector: {matchLabels: {app: suffix}}
  rules:
  - to: [{operation: {methods: ["*T"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: present}
spec:
  selector: {matchLabels: {app: present}}
  rules:
  - to: [{operation: {methods: ["*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: lower-case}
spec:
  selector: {matchLabels: {app: lower-case}}
  rules:
  - to: [{operation: {methods: [get, post]}}]
