description: A gateway that verifies a token removes it, so the next hop has no principal unless the token is forwarded.
workloads:
  consuming: {kind: gateway, namespace: edge, labels: {gateway.networking.k8s.io/gateway-name: consuming}, ports: {80: http}}
  forwarding: {kind: gateway, namespace: edge, labels: {gateway.networking.k8s.io/gateway-name: forwarding}, ports: {80: http}}
  unaware: {kind: gateway, namespace: edge, labels: {gateway.networking.k8s.io/gateway-name: unaware}, ports: {80: http}}
  web: {}
tokens:
  good: {claims: {iss: "https://login.example.test", sub: ana}}
  stale: {claims: {iss: "https://login.example.test", sub: ana}, state: expired}
requests:
- {from: unmeshed, via: "consuming:80", to: web, token: good, expect: {verdict: deny, at: web}}
- {from: unmeshed, via: ["forwarding:80", "unaware:80"], to: web, token: good, expect: allow}
- {from: unmeshed, via: "consuming:80", to: web, token: stale, expect: {verdict: bad-token, at: consuming}}
- {from: unmeshed, via: "unaware:80", to: web, token: stale, expect: {verdict: bad-token, at: web}}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: consuming, namespace: edge}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: consuming}]
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys"}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: forwarding, namespace: edge}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: forwarding}]
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys", forwardOriginalToken: true}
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
metadata: {name: signed-in}
spec:
  rules:
  - from: [{source: {requestPrincipals: ["*"]}}]
