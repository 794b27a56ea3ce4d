description: A claim matches as a string or by any member of a list, and notValues fails on one listed member.
workloads: {when: {}, not-when: {}}
tokens:
  text: {claims: {iss: "https://login.example.test", sub: ana, groups: admin}}
  member: {claims: {iss: "https://login.example.test", sub: ana, groups: [staff, admin]}}
  by-prefix: {claims: {iss: "https://login.example.test", sub: ana, groups: [7, ops-night]}}
  others: {claims: {iss: "https://login.example.test", sub: ana, groups: [admins, Admin, ops]}}
  joined: {claims: {iss: "https://login.example.test", sub: ana, groups: "staff,admin"}}
  empty: {claims: {iss: "https://login.example.test", sub: ana, groups: []}}
  deeper: {claims: {iss: "https://login.example.test", sub: ana, groups: [[admin]]}}
  object: {claims: {iss: "https://login.example.test", sub: ana, groups: {admin: admin}}}
  absent: {claims: {iss: "https://login.example.test", sub: ana}}
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  token: [text, member, by-prefix]
  expect: allow
  except: [{to: not-when, expect: deny}]
- from: [shop/web, unmeshed]
  to: everywhere
  token: [others, joined, empty, deeper, object, absent, none]
  expect: deny
  except: [{to: not-when, expect: allow}]
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: issuer}
spec:
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys"}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: "request.auth.claims[groups]", values: [admin, "ops-*"]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: "request.auth.claims[groups]", notValues: [admin, "ops-*"]}]
