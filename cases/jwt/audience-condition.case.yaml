description: The audience condition matches a single audience or any member of a list.
workloads: {when: {}, not-when: {}}
tokens:
  single: {claims: {iss: "https://login.example.test", sub: ana, aud: shop}}
  listed: {claims: {iss: "https://login.example.test", sub: ana, aud: [bank, shop]}}
  by-suffix: {claims: {iss: "https://login.example.test", sub: ana, aud: eu.api.test}}
  longer: {claims: {iss: "https://login.example.test", sub: ana, aud: shops}}
  unlisted: {claims: {iss: "https://login.example.test", sub: ana, aud: [bank, lab]}}
  absent: {claims: {iss: "https://login.example.test", sub: ana}}
requests:
- {from: shop/web, to: everywhere, token: [single, listed, by-suffix], expect: allow, except: [{to: not-when, expect: deny}]}
- {from: shop/web, to: everywhere, token: [longer, unlisted, absent, none], expect: deny, except: [{to: not-when, expect: allow}]}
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
  - when: [{key: request.auth.audiences, values: [shop, "*.api.test"]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: request.auth.audiences, notValues: [shop, "*.api.test"]}]
