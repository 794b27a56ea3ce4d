description: The presenter is the azp claim and nothing else.
workloads: {when: {}, not-when: {}}
tokens:
  exact: {claims: {iss: "https://login.example.test", sub: ana, azp: storefront}}
  by-prefix: {claims: {iss: "https://login.example.test", sub: ana, azp: mobile-ios}}
  other: {claims: {iss: "https://login.example.test", sub: ana, azp: storefronts}}
  elsewhere: {claims: {iss: "https://login.example.test", sub: storefront, aud: storefront, client_id: storefront}}
requests:
- {from: shop/web, to: everywhere, token: [exact, by-prefix], expect: allow, except: [{to: not-when, expect: deny}]}
- {from: shop/web, to: everywhere, token: [other, elsewhere, none], expect: deny, except: [{to: not-when, expect: allow}]}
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
  - when: [{key: request.auth.presenter, values: [storefront, "mobile-*"]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: request.auth.presenter, notValues: [storefront, "mobile-*"]}]
