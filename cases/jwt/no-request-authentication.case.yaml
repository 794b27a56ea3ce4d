description: Where no RequestAuthentication applies, no token is read, so a good one gives no principal and a bad one is not rejected.
workloads: {checked: {}, unchecked: {}}
tokens:
  good: {claims: {iss: "https://login.example.test", sub: ana}}
  forged: {claims: {iss: "https://login.example.test", sub: ana}, state: forged}
requests:
- from: shop/web
  to: everywhere
  path: [/public, /private]
  token: [good, forged, none]
  expect: deny
  except:
  - {path: /public, expect: allow}
  - {to: checked, token: good, expect: allow}
  - {to: checked, token: forged, expect: bad-token}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: issuer}
spec:
  selector: {matchLabels: {app: checked}}
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys"}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: signed-in}
spec:
  rules:
  - from: [{source: {requestPrincipals: ["*"]}}]
  - to: [{operation: {paths: [/public]}}]
