description: Only the Bearer prefix and the access_token parameter are read as tokens; anything else passes as no token.
workloads: {open: {}, guarded: {}}
requests:
- from: shop/web
  to: everywhere
  headers: {authorization: [Bearer not-a-jwt, Bearer a.b.c]}
  expect: {verdict: bad-token, status: 401}
- {from: shop/web, to: everywhere, path: "/?access_token=not-a-jwt", expect: {verdict: bad-token, status: 401}}
- from: shop/web
  to: everywhere
  headers: {authorization: [bearer not-a-jwt, Basic YW5hOg==, not-a-jwt]}
  expect: allow
  except: [{to: guarded, expect: deny}]
- {from: shop/web, to: everywhere, path: "/?token=not-a-jwt", expect: allow, except: [{to: guarded, expect: deny}]}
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
metadata: {name: guarded}
spec:
  selector: {matchLabels: {app: guarded}}
  rules:
  - from: [{source: {requestPrincipals: ["*"]}}]
