description: Brackets step into a nested claim, while a dot is part of a claim's name.
workloads: {nested: {}, dotted: {}, url-named: {}}
tokens:
  nested: {claims: {iss: "https://login.example.test", sub: ana, realm: {roles: [viewer, admin]}}}
  nested-other: {claims: {iss: "https://login.example.test", sub: ana, realm: {roles: [viewer]}, roles: [admin]}}
  in-a-list: {claims: {iss: "https://login.example.test", sub: ana, realm: [{roles: [admin]}]}}
  dotted: {claims: {iss: "https://login.example.test", sub: ana, realm.roles: [admin]}}
  url-named: {claims: {iss: "https://login.example.test", sub: ana, "https://example.test/roles": [admin]}}
requests:
- from: shop/web
  to: everywhere
  token: [nested, nested-other, in-a-list, dotted, url-named, none]
  expect: deny
  except:
  - {to: nested, token: nested, expect: allow}
  - {to: dotted, token: dotted, expect: allow}
  - {to: url-named, token: url-named, expect: allow}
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
metadata: {name: nested}
spec:
  selector: {matchLabels: {app: nested}}
  rules:
  - when: [{key: "request.auth.claims[realm][roles]", values: [admin]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: dotted}
spec:
  selector: {matchLabels: {app: dotted}}
  rules:
  - when: [{key: "request.auth.claims[realm.roles]", values: [admin]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: url-named}
spec:
  selector: {matchLabels: {app: url-named}}
  rules:
  - when: [{key: "request.auth.claims[https://example.test/roles]", values: [admin]}]
