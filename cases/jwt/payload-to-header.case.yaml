description: The payload header is there after a verified token and only then.
workloads: {web: {}}
tokens:
  good: {claims: {iss: "https://login.example.test", sub: ana}}
requests:
- {from: shop/web, to: web, token: good, expect: allow}
- {from: shop/web, to: web, expect: deny}
- {from: shop/web, to: web, headers: {x-payload: e30}, expect: deny}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: issuer}
spec:
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys", outputPayloadToHeader: x-payload}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: has-payload}
spec:
  rules:
  - when: [{key: "request.headers[x-payload]", values: ["*"]}]
