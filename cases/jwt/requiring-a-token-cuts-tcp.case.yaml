description: The usual DENY that requires a token closes every TCP port, unless it names the HTTP one.
workloads: {unscoped: {ports: {8080: http, 5432: tcp}}, scoped: {ports: {8080: http, 5432: tcp}}}
tokens:
  good: {claims: {iss: "https://login.example.test", sub: ana}}
requests:
- {from: shop/web, to: ["unscoped:8080", "scoped:8080"], token: good, expect: allow}
- {from: shop/web, to: everywhere, expect: deny, except: [{to: "scoped:5432", expect: allow}]}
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
metadata: {name: unscoped}
spec:
  selector: {matchLabels: {app: unscoped}}
  action: DENY
  rules:
  - from: [{source: {notRequestPrincipals: ["*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: scoped}
spec:
  selector: {matchLabels: {app: scoped}}
  action: DENY
  rules:
  - from: [{source: {notRequestPrincipals: ["*"]}}]
    to: [{operation: {ports: ["8080"]}}]
