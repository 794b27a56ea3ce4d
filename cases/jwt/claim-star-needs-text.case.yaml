description: A lone star on a claim needs some text, unlike a lone star on a header.
workloads: {when: {}, not-when: {}}
tokens:
  text: {claims: {iss: "https://login.example.test", sub: ana, team: red}}
  listed: {claims: {iss: "https://login.example.test", sub: ana, team: ["", red]}}
  empty: {claims: {iss: "https://login.example.test", sub: ana, team: ""}}
  empty-list: {claims: {iss: "https://login.example.test", sub: ana, team: []}}
  absent: {claims: {iss: "https://login.example.test", sub: ana}}
requests:
- {from: shop/web, to: everywhere, token: [text, listed], expect: allow, except: [{to: not-when, expect: deny}]}
- {from: shop/web, to: everywhere, token: [empty, empty-list, absent], expect: deny, except: [{to: not-when, expect: allow}]}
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
  - when: [{key: "request.auth.claims[team]", values: ["*"]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: "request.auth.claims[team]", notValues: ["*"]}]
