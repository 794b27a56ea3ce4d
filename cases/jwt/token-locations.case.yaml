description: A token is checked in the header, parameter or cookie that its issuer's rule names.
workloads: {web: {}}
tokens:
  in-header: {claims: {iss: header.test, sub: ana}}
  in-param: {claims: {iss: param.test, sub: ana}}
  in-cookie: {claims: {iss: cookie.test, sub: ana}}
  stale-header: {claims: {iss: header.test, sub: ana}, state: expired}
  stale-param: {claims: {iss: param.test, sub: ana}, state: expired}
  stale-cookie: {claims: {iss: cookie.test, sub: ana}, state: expired}
requests:
- from: shop/web
  to: web
  protocol: [http1, http2]
  path: [/items, "/items?page=2"]
  token: [in-header, in-param, in-cookie, stale-header, stale-param, stale-cookie, none]
  expect: {verdict: bad-token, status: 401}
  except:
  - {token: [in-header, in-param, in-cookie], expect: allow}
  - {token: none, expect: deny}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: issuers}
spec:
  jwtRules:
  - {issuer: header.test, jwksUri: "https://header.test/keys", fromHeaders: [{name: x-token, prefix: "Token "}]}
  - {issuer: param.test, jwksUri: "https://param.test/keys", fromParams: [jwt]}
  - {issuer: cookie.test, jwksUri: "https://cookie.test/keys", fromCookies: [login]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: signed-in}
spec:
  rules:
  - from: [{source: {requestPrincipals: ["*"]}}]
    to: [{operation: {paths: [/items]}}]
