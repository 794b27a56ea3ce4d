description: RequestAuthentication rejects bad tokens but not missing ones; requiring a token takes an AuthorizationPolicy.
workloads: {checked: {}, by-allow: {}, by-deny: {}}
tokens:
  good: {claims: {iss: "https://login.example.test", sub: ana}}
  stale: {claims: {iss: "https://login.example.test", sub: ana}, state: expired}
  forged: {claims: {iss: "https://login.example.test", sub: ana}, state: forged}
  foreign: {claims: {iss: "https://other.example.test", sub: ana}}
requests:
- from: [shop/web, unmeshed]
  to: everywhere
  protocol: [http1, http2]
  token: [good, stale, forged, foreign, none]
  expect: {verdict: bad-token, status: 401}
  except:
  - {token: [good, none], expect: allow}
  - {token: none, to: [by-allow, by-deny], expect: {verdict: deny, status: 403}}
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
metadata: {name: by-allow}
spec:
  selector: {matchLabels: {app: by-allow}}
  rules:
  - from: [{source: {requestPrincipals: ["*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-deny}
spec:
  selector: {matchLabels: {app: by-deny}}
  action: DENY
  rules:
  - from: [{source: {notRequestPrincipals: ["*"]}}]
