description: A verified token's header is gone before RBAC unless it is forwarded, while a cookie always stays.
workloads: {removed: {}, forwarded: {}, in-cookie: {}}
tokens:
  good: {claims: {iss: "https://login.example.test", sub: ana}}
requests:
- {from: shop/web, to: removed, token: good, expect: deny}
- {from: shop/web, to: forwarded, token: good, expect: {verdict: allow, rule: 0}}
- {from: shop/web, to: in-cookie, token: good, expect: {verdict: allow, rule: 1}}
- {from: shop/web, to: everywhere, expect: deny}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: removed}
spec:
  selector: {matchLabels: {app: removed}}
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys"}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: forwarded}
spec:
  selector: {matchLabels: {app: forwarded}}
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys", forwardOriginalToken: true}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: in-cookie}
spec:
  selector: {matchLabels: {app: in-cookie}}
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys", fromCookies: [login]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: carries-a-token}
spec:
  rules:
  - when: [{key: "request.headers[authorization]", values: ["Bearer *"]}]
  - when: [{key: "request.headers[cookie]", values: ["login=*"]}]
